"""How data sets are named in messages and in a Provenance."""

from collections.abc import Iterable, Sequence
from typing import Any


def phrase(labels: Iterable[str]) -> str:
    """As in "supernovae, BAO and quasars"."""
    *others, last = labels
    return f"{', '.join(others)} and {last}" if others else last


def join_labels(items: Iterable[Any]) -> str:
    """The `phrase` for some probes or likelihoods, with each kind named once."""
    return phrase(dict.fromkeys(each.label for each in items))


def numbered(kinds: Sequence[str]) -> list[str]:
    """A different label for each: a second of a kind is "BAO 2"."""
    places = [kinds[: k + 1].count(kind) for k, kind in enumerate(kinds)]
    return [kind if place == 1 else f"{kind} {place}" for kind, place in zip(kinds, places, strict=True)]
