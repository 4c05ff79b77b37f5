"""The published sets, under the names that commands and Cobaya know them by."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Published:
    """`loader` is a function of `datasets`. `folder` holds its files in the data folder, unless it ships."""

    kind: str
    title: str
    loader: str
    folder: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    def load(self, progress: bool = False) -> Any:
        options = self.options | ({"progress": progress} if self.folder else {})
        return getattr(import_module(__package__), self.loader)(**options)


def _masers(velocities: str, title: str) -> Published:
    return Published("masers", f"the same, with {title} velocities", "megamasers", options={"velocities": velocities})


PUBLISHED = {
    "pantheon": Published("supernovae", "Pantheon (Scolnic et al. 2018)", "pantheon", "pantheon"),
    "pantheon+": Published("supernovae", "Pantheon+ (Brout et al. 2022)", "pantheon_plus", "pantheon_plus"),
    "pantheon+shoes": Published(
        "supernovae",
        "the same, with Cepheids (Riess et al. 2022)",
        "pantheon_plus",
        "pantheon_plus",
        {"cepheids": True},
    ),
    "union3": Published("supernovae", "Union3 (Rubin et al.)", "union3", "union3"),
    "des_dovekie": Published("supernovae", "DES-Dovekie (Popovic et al.)", "des_dovekie", "des_dovekie"),
    "desi": Published("bao", "DESI DR2", "desi_dr2"),
    "chronometers": Published("chronometers", "Moresco et al. (2020), from a second-hand copy", "chronometers"),
    "masers": Published("masers", "Pesce et al. (2020)", "megamasers"),
    "masers:groups": _masers("groups", "their groups'"),
    "masers:2m++": _masers("2m++", "2M++"),
    "masers:cf3": _masers("cf3", "Cosmicflows-3"),
    "masers:m2000": _masers("m2000", "M2000"),
    "cmb": Published("prior", "Planck PR4, compressed (Lemos and Lewis, arXiv:2302.12911)", "cmb"),
    "cmb:desi": Published("prior", "the same, in DESI's convention", "cmb", options={"convention": "desi"}),
    "bbn": Published("prior", "Schöneberg (arXiv:2401.15054)", "bbn"),
    "quasars": Published("quasars", "Lusso et al. (2020)", "lusso2020", "lusso2020"),
    "a118": Published("bursts", "A118 (Khadka et al. 2021)", "a118"),
    "hii": Published("hii", "González-Morán et al. (2021)", "hii_galaxies", "hii"),
}
_BY_LOADER = {each.loader: each for each in PUBLISHED.values() if not each.options}
_ALIASES = {"masers:cmb": "masers", "pantheon+sh0es": "pantheon+shoes", "cmb:lemos": "cmb"}
_SPELLINGS = PUBLISHED | _BY_LOADER | {alias: PUBLISHED[name] for alias, name in _ALIASES.items()}


def published(name: str) -> Published | None:
    """The set of this name or of this loader, in any letter case, if there is one."""
    return _SPELLINGS.get(name.lower().replace("-", "_"))
