"""The options of a study, as each of its models and each part of its data can take them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from ..catalogs import Candles
from ..errors import InputError
from ..fits.given import Data, Fittable, gather
from ..fits.scales import Scales
from ..models.theory import Theory
from ..parameter import OF_DATA


@dataclass(frozen=True)
class Gatherer:
    """It makes the likelihoods of some of a study's data. A relation's `form` goes only where there are candles."""

    caller: str
    trend: bool | None
    two_sided: bool
    form: dict[str, Any]

    def listed(self, name: str, given: Any) -> list[Fittable]:
        """One data set or a list of them, as a list."""
        sets = list(given) if isinstance(given, list | tuple) else [given]
        if not sets or not all(isinstance(each, Fittable) for each in sets):
            wanted = ", ".join(kind.__name__ for kind in get_args(Fittable))
            kinds = ", ".join(type(each).__name__ for each in sets) or "nothing"
            raise InputError(f"{self.caller} takes {name} as a list of data ({wanted}), and was given {kinds}")
        return sets

    def refuse_unused_form(self, sets: Sequence[Fittable]) -> None:
        if self.form and not any(isinstance(each, Candles) for each in sets):
            unused = ", ".join(self.form)
            raise InputError(f"{self.caller} has no use for {unused}=, which would describe the relation of Candles")

    def __call__(self, sets: Sequence[Fittable], theory: Theory) -> Data:
        form = self.form if any(isinstance(each, Candles) for each in sets) else {}
        return gather(self.caller, sets, theory, self.trend, self.two_sided, form)


def within_reach(theory: Theory, data: Data) -> Theory:
    """Without its bounds, priors and fixed values for scales of which these data say nothing."""
    chosen = choices(theory) & {*OF_DATA}
    if not chosen or _is_possible(theory, data):
        return theory
    known = Scales.of(data, without(theory, chosen).knowing(data.measured)).known
    idle = {name for name in chosen - {*known} if not _is_possible(without(theory, chosen - {name}), data)}
    return without(theory, idle)


def choices(theory: Theory) -> set[str]:
    """The parameters that have been given bounds, a prior or a value."""
    return {*theory.bounds, *theory.priors, *theory.fixed}


def without(theory: Theory, names: Collection[str]) -> Theory:
    """With no bounds, priors or fixed values of its own for these parameters."""

    def kept(given: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in given.items() if name not in names}

    return replace(theory, bounds=kept(theory.bounds), priors=kept(theory.priors), fixed=kept(theory.fixed))


def _is_possible(theory: Theory, data: Data) -> bool:
    try:
        Scales.of(data, theory.knowing(data.measured))
    except InputError:
        return False
    return True
