"""The published sets, under the names that commands and Cobaya know them by."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Published:
    """`loader` is a function of `datasets`. `folder` holds its files in the data folder, unless it ships."""

    kind: str
    title: str
    loader: str
    folder: str | None = None
    arguments: tuple[str, ...] = ()

    def load(self, progress: bool = False) -> Any:
        options = {"progress": progress} if self.folder else {}
        return getattr(import_module(__package__), self.loader)(*self.arguments, **options)


def _masers(velocities: str, title: str) -> Published:
    return Published("masers", f"the same, with {title} velocities", "megamasers", arguments=(velocities,))


PUBLISHED = {
    "pantheon": Published("supernovae", "Pantheon (Scolnic et al. 2018)", "pantheon", "pantheon"),
    "pantheon+": Published("supernovae", "Pantheon+ (Brout et al. 2022)", "pantheon_plus", "pantheon_plus"),
    "union3": Published("supernovae", "Union3 (Rubin et al.)", "union3", "union3"),
    "des_dovekie": Published("supernovae", "DES-Dovekie (Popovic et al.)", "des_dovekie", "des_dovekie"),
    "desi": Published("bao", "DESI DR2", "desi_dr2"),
    "chronometers": Published("chronometers", "Moresco et al. (2020), from a second-hand copy", "chronometers"),
    "masers": Published("masers", "Pesce et al. (2020)", "megamasers"),
    "masers:groups": _masers("groups", "their groups'"),
    "masers:2m++": _masers("2m++", "2M++"),
    "masers:cf3": _masers("cf3", "Cosmicflows-3"),
    "masers:m2000": _masers("m2000", "M2000"),
    "quasars": Published("quasars", "Lusso et al. (2020)", "lusso2020", "lusso2020"),
    "a118": Published("bursts", "A118 (Khadka et al. 2021)", "a118"),
    "hii": Published("hii", "González-Morán et al. (2021)", "hii_galaxies", "hii"),
}
_BY_LOADER = {each.loader: each for each in PUBLISHED.values() if not each.arguments}
_SPELLINGS = PUBLISHED | _BY_LOADER | {"masers:cmb": PUBLISHED["masers"]}


def published(name: str) -> Published | None:
    """The set of this name or of this loader, in any letter case, if there is one."""
    return _SPELLINGS.get(name.lower().replace("-", "_"))
