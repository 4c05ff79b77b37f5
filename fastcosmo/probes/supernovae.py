"""Standardised supernovae with a dense covariance."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..catalogs.columns import UNCHECKED, Column, Expected
from ..catalogs.extra import ExtraColumns, checked_extra
from ..catalogs.limits import MAX_SUPERNOVAE
from ..catalogs.overlap import Footprint
from ..catalogs.reading import Found, Options, read_columns
from ..catalogs.reading.covariance import total_covariance
from ..catalogs.reading.names import error_spellings
from ..checks import Floats
from ..errors import InputError
from ..kernels._matrices import matmul
from ..kernels.pool import beside
from ..models.any_cosmology import AnyCosmology
from ..models.background import Background
from ..models.nodes import NODES, Grid, base_distance
from ..records import digest
from .cepheids import checked_moduli, note_unused, take_moduli
from .compressed import MAGNITUDES, ProbeLikelihood
from .covariance import cholesky_factor, symmetrised, whiten
from .probe import Probe
from .releases import is_binned, recognise

# Below this redshift peculiar motion rules, and Pantheon+ leaves its supernovae out of its own fits.
HUBBLE_FLOW = 0.01

_LAYOUTS = (("z", "magnitude", "magnitude_err"),)
_MODULI = "mu mush0es distmod distancemodulus"
_ERROR = Column(
    "magnitude_err",
    # A corrected magnitude differs from the modulus by a constant, so the modulus's error is its own.
    ("err error sigma staterr errstat sigmastat", *map(" ".join, error_spellings(_MODULI))),
    "mag",
    closed=True,
    error_of="magnitude",
    optional=True,
    expected=Expected("a supernova's error", typical=(0, 2)),
)
_STRETCH = Column("stretch", ("x1",), UNCHECKED, optional=True)
_EXPORTED = Column("exported", ("covplus1",), UNCHECKED, optional=True)


@checks.keywords()
@dataclass(frozen=True, eq=False, repr=False)
class Supernovae(Probe, ExtraColumns):
    """Redshifts, standardised magnitudes up to any common offset, and their total covariance in mag².

    `z` is the cosmological redshift. `z_helio`, the heliocentric one, is `z` if it is not given. `release` names
    the published set that the rows are from, since those sets share objects and must not be combined.

    `host_modulus` is the distance modulus of each one's host, as from Cepheids, or NaN. Those that have one fix M, and
    so H0. The covariance must hold the errors of these moduli too. `extra` holds any other columns.
    """

    z: Floats
    magnitude: Floats
    covariance: Floats
    z_helio: Floats = None  # type: ignore[assignment]
    release: str = field(default="", kw_only=True)
    host_modulus: Floats = field(default=None, kw_only=True)  # type: ignore[arg-type]
    extra: dict[str, np.ndarray] = field(default_factory=dict, kw_only=True)

    COLUMNS = (
        # zHD is corrected for peculiar motion. Beside a corrected magnitude or a modulus, mB is the raw one.
        Column("z", ("zhd", "zcmb z redshift"), high=99, sentinel=9.9),
        Column(
            "magnitude",
            ("mbcorr", _MODULI, "mb magnitude mag"),
            "mag",
            low=-99,
            high=99,
        ),
        Column("z_helio", ("zhelio zhel zheliocentric",), high=99, optional=True, sentinel=9.9),
    )
    LIMIT = MAX_SUPERNOVAE
    label = "supernovae"
    scale = MAGNITUDES
    nouns = ("supernova", "supernovae")

    def __post_init__(self) -> None:
        if self.z_helio is None:
            vars(self)["z_helio"] = self.z
        super().__post_init__()

    @classmethod
    @checks.keywords(Options)
    def read(
        cls,
        source: Any,
        covariance: Any = None,
        *,
        covariance_holds: str | None = None,
        min_z: float | None = None,
        cepheids: bool = False,
        extra: bool = True,
        **options: Unpack[Options],
    ) -> Self:
        """Read a light-curve table, and its covariance from a file or an array. Without one, errors are independent.

        `covariance_holds` is "total" if the matrix includes the statistical errors, or "systematic" if the table's
        must be added. By default the files decide, or are refused if they cannot; `notes` says which was taken.
        `min_z` keeps the supernovae above that redshift. A table with any at z ≤ 0.01 needs it.

        `cepheids` reads `host_modulus`, or Pantheon+SH0ES's CEPH_DIST, and keeps those rows at any redshift. The
        table's other columns are kept in `extra`, unless that is False.
        """
        named = options.get("columns")
        host_header = None
        if isinstance(named, Mapping) and "host_modulus" in named:
            host_header = str(named["host_modulus"])
            options["columns"] = {name: header for name, header in named.items() if name != "host_modulus"}
        has_hosts = checks.flag("cepheids", cepheids) or host_header is not None
        wants_others = checks.flag("extra", extra) or has_hosts
        columns = (*cls.COLUMNS, _ERROR, _STRETCH, _EXPORTED)
        found = read_columns(source, columns, cls.LIMIT, layouts=_LAYOUTS, extra=wants_others, **options)
        if "exported" in found.values:
            raise InputError(
                f"{found.origin} is an exported Hubble diagram, whose offset is not free and whose errors are shared, "
                "so as supernovae it gives a wrong cosmology; pass the diagram itself to fit_cosmology"
            )
        if "magnitude" not in (options.get("columns") or {}):
            _refuse_raw_magnitudes(found)
        if has_hosts:
            found.values["host_modulus"] = take_moduli(found, host_header)
        else:
            note_unused(found)
        _cut_nearby(found, min_z)
        matrix, origin = total_covariance(found, "magnitude", covariance, covariance_holds)
        fields = {each.name: found.values.get(each.name) for each in cls.COLUMNS}
        fields["host_modulus"] = found.values.get("host_modulus")
        if "stretch" in found.values:
            found.extra[found.headers["stretch"]] = found.values["stretch"]
        fields["extra"] = found.extra if extra else {}
        return cls._from_table(found, options, origin, **fields, covariance=matrix)

    @property
    def has_host(self) -> NDArray[np.bool_]:
        """Which supernovae have a `host_modulus`."""
        return np.isfinite(self.host_modulus)

    @cached_property
    def digest(self) -> str:
        hosts = [np.nan_to_num(self.host_modulus)] if self.has_host.any() else []
        return digest(self.z, self.magnitude, self.covariance, self.z_helio, *hosts)

    def likelihood(self, grid: Grid | None = None) -> ProbeLikelihood:
        """Magnitudes are 5 log10(D_L·H0) − 5 log10 H0 + 25 + M, and so linear in a curve's nodes.

        M is projected out, and so is H0 if hosts' moduli tell it from M.
        """
        if self.has_host.all():
            raise InputError("every supernova has a host_modulus, so none is left in the Hubble flow")
        grid = grid or Grid(self.z_max)
        kept = vars(self).get("_likelihood")
        if kept is None or kept.grid != grid:
            data = self.magnitude - self._moduli(base_distance(self.z, self.z_helio))
            design = 5 * grid.matrix(self.z) * ~self.has_host[:, None]
            whitened, offsets = self._without_offsets(np.column_stack([design, data - data.mean()]))
            gram = matmul(whitened.T, whitened)
            fisher = gram[:NODES, :NODES]
            score = gram[NODES, :NODES]
            constant = float(gram[NODES, NODES])
            by_node, left, by_magnitude, by_modulus = np.split(offsets, [NODES, NODES + 1, NODES + 2], axis=1)
            offsets = np.hstack([by_node, by_modulus, by_magnitude, left + data.mean() * by_magnitude])
            kept = ProbeLikelihood.from_nodes(grid, fisher, score, constant, offsets=offsets, **self._origin())
            vars(self)["_likelihood"] = kept
        return kept

    def predict(self, cosmology: AnyCosmology) -> Floats:
        curve = Background.of(Grid(self.z_max), cosmology)
        log_distance = curve.grid.evaluate(curve.shapes, self.z, base_distance(self.z, self.z_helio))[0]
        by_node, by_offset, data = np.split(self.likelihood().offsets, [NODES, NODES + 2], axis=1)
        # With no hosts there is one row, in which any pair that fits gives the same magnitudes.
        modulus, magnitude = np.linalg.lstsq(by_offset, data[:, 0] - by_node @ curve.shapes[0])[0]
        return self._moduli(log_distance) + magnitude - modulus * ~self.has_host

    def magnitudes(self, cosmology: AnyCosmology, M: float) -> Floats:
        """What one model expects of each row at its own H0, for this absolute magnitude."""
        distance = (1 + self.z_helio) * cosmology.transverse_comoving_distance(self.z)
        return self._moduli(np.log10(distance)) + M

    @property
    def footprint(self) -> Footprint:
        return Footprint(
            self.label,
            places=(self.z, self.z_helio),
            values=self.magnitude[:, None],
            scatter=np.sqrt(self.covariance.diagonal())[:, None],
            free_offset=True,
            release=self.release or recognise(self.z),
            binned=is_binned(self.covariance),
        )

    def _other_fields(self) -> dict[str, Any]:
        return {
            "host_modulus": checked_moduli(self.host_modulus, len(self)),
            "extra": checked_extra(self.extra, len(self)),
        }

    def _matrices(self) -> dict[str, Floats]:
        """Every fit wants the digest, which takes half as long as the factor, and is made beside it."""
        covariance = vars(self)["covariance"] = symmetrised(self.covariance, len(self), self.nouns[1])
        hashed = beside(lambda: self.digest)
        factor = cholesky_factor(covariance, self.nouns[0])
        hashed()
        return {"_cholesky": factor}

    def _moduli(self, log_distance: Floats) -> Floats:
        """Those of the hosts, or else of log10 D_L."""
        return np.where(self.has_host, self.host_modulus, 5 * log_distance + 25)

    def _without_offsets(self, columns: Floats) -> tuple[Floats, Floats]:
        """Each of columns[row, k], whitened, less what M and H0 can fit of it. Then the parts that were taken out.

        Those are by [direction, k], and gain two columns: the effects of M and of 5 log10 H0 themselves.
        """
        whitened = np.column_stack([columns, np.ones(len(self)), self.has_host - 1.0])
        whiten(self.cholesky, whitened)
        directions = np.linalg.qr(whitened[:, -2:] if self.has_host.any() else whitened[:, -2:-1])[0]
        taken = directions.T @ whitened
        return whitened[:, :-2] - directions @ taken[:, :-2], taken

    def _select(self, index: NDArray[np.intp]) -> dict[str, Any]:
        own = {"release": self.release, "host_modulus": self.host_modulus[index], "extra": self._extra_at(index)}
        return super()._select(index) | own


def _cut_nearby(found: Found, min_z: float | None) -> None:
    """A supernova with a host's modulus stays, since its redshift is not used."""
    z = found.values["z"]
    in_flow = np.isnan(found.values.get("host_modulus", np.full(len(z), np.nan)))
    if min_z is None:
        if near := np.sum(in_flow & (z <= HUBBLE_FLOW)):
            raise InputError(
                f"{found.origin} has {near:,} of its supernovae at z ≤ {HUBBLE_FLOW}, where peculiar motion biases a "
                f"fit; min_z={HUBBLE_FLOW} (--supernova-min-z) leaves them out, and min_z=0 keeps them"
            )
        return
    cut = in_flow & (z <= checks.number("min_z", min_z))
    if cut.any():
        if not (in_flow & ~cut).any():
            raise InputError(f"{found.origin}: no supernova is above min_z = {min_z:g}")
        found.keep(~cut)
        found.notes.append(f"left out {cut.sum():,} of {len(z):,} supernovae at z ≤ {min_z:g}")
    if near := np.sum(in_flow & ~cut & (z <= HUBBLE_FLOW)):
        found.notes.append(f"kept {near:,} supernovae at z ≤ {HUBBLE_FLOW}, where peculiar motion biases a fit")


def _refuse_raw_magnitudes(found: Found) -> None:
    """Where mb is standardised, as in Pantheon, the stretch column is zero. In JLA it is not, and mb is raw."""
    header = found.headers["magnitude"]
    stretch = found.values.get("stretch", np.zeros(1))
    if header.lower().replace("_", "") == "mb" and np.nan_to_num(stretch).any():
        raise InputError(
            f"{found.origin}, column {header}: beside a stretch x1 that is not zero, it is a raw magnitude; "
            'name the standardised one with columns={"magnitude": HEADER} (--column magnitude=HEADER)'
        )
