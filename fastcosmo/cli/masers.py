"""`fastcosmo masers`: H0 from megamaser distances."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import fastcosmo as fc

from ..errors import InputError
from .model_options import add_two_sided_option
from .report import Report
from .table_options import TABLE_OPTIONS, add_table_options, table_options

if TYPE_CHECKING:
    from ..catalogs import Masers
    from ..inference.posterior import Posterior
    from ..inference.profile import Profile

HELP = "H0 from megamasers: posterior, profile likelihood and Feldman–Cousins interval"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="your own galaxies (the six of Pesce et al. 2020)")
    group = parser.add_argument_group("the model")
    for flag, default in ("--omega-m", "0.315"), ("--sigma-pec", "250 km/s; 150 with a named flow correction"):
        text = f"one value ({default}), two bounds to fit it between, or 'free'"
        group.add_argument(flag, nargs="+", metavar="X", help=text)
    add_two_sided_option(group)
    group.add_argument(
        "--velocities",
        nargs="+",
        metavar="V",
        help="a flow correction of the six (groups, 2m++, cf3 or m2000), or your own velocities in km/s, in order",
    )
    group = parser.add_argument_group("the posterior")
    group.add_argument("--h0-prior", nargs=2, type=float, metavar="H0", help="the range of H0 (50 200)")
    group.add_argument("--velocity-prior", choices=("invariant", "flat"), help="flat is the paper's (invariant)")
    group.add_argument("--method", help="auto, or emcee as a slow cross-check")
    group = parser.add_argument_group("further analyses")
    group.add_argument("--feldman-cousins", action="store_true", help="build the confidence belt from mocks")
    group.add_argument("--mocks", type=int, metavar="N", help="at each grid value (10000); implies --feldman-cousins")
    group.add_argument("--leave-one-out", action="store_true", help="profile H0 without each galaxy in turn")
    add_table_options(parser)


def run(args: argparse.Namespace) -> Report:
    masers = _read(args)
    model = {"two_sided": args.two_sided}
    for name, flag, words in ("Omega_m0", "--omega-m", args.omega_m), ("sigma_pec", "--sigma-pec", args.sigma_pec):
        if words:
            model[name] = _setting(flag, words)
    options: dict[str, Any] = {"seed": args.seed, "progress": args.progress}
    profile = fc.profile_h0(masers, **model)
    given = {"H0": args.h0_prior, "velocity_prior": args.velocity_prior, "method": args.method}
    posterior = fc.sample_h0(masers, **model, **{name: value for name, value in given.items() if value}, **options)
    settings = {name: profile.provenance.settings[name] for name in ("Omega_m0", "sigma_pec", "two_sided", "galaxies")}
    report = Report([f"{len(masers)} galaxies; {_describe(settings)}", ""])
    report.numbers = {"parameters": posterior.summary()["parameters"], "settings": settings}
    report.add("posterior", posterior)
    report.add("profile", profile)
    report.draw("masers_corner", "maser_corner", posterior)
    report.draw("masers_profile", "delta_chi2", profile)
    report.draw("masers_posterior_and_profile", "posterior_and_profile", posterior, profile)
    if args.feldman_cousins or args.mocks is not None:
        with report.attempt("--feldman-cousins"):
            mocks = {} if args.mocks is None else {"mocks": args.mocks}
            belt = fc.feldman_cousins_h0(masers, **model, **mocks, **options)
            report.add("feldman_cousins", belt)
            report.draw("masers_feldman_cousins", "belt", belt)
    if args.leave_one_out:
        with report.attempt("--leave-one-out"):
            left = fc.leave_one_out_h0(masers, **model, progress=args.progress)
            report.add("leave_one_out", left)
            report.draw("masers_leave_one_out", "leave_one_out", left)
    report.results = {f"masers_{name}": result for name, result in report.results.items()}
    add_tension(report, posterior, profile)
    return report


def add_tension(report: Report, posterior: "Posterior", profile: "Profile") -> None:
    """Add the table of tensions with other probes."""
    from ..masers.tension import REFERENCES, tension_h0

    bayesian = tension_h0(posterior)
    frequentist = tension_h0(profile)
    report.numbers["tension"] = {
        name: vars(other) | {"posterior": bayesian[name], "profile": frequentist[name]}
        for name, other in REFERENCES.items()
    }
    report.lines.append(f"{'Tension with':17}{'H0':16}{'posterior':>10}{'profile':>9}")
    for name, other in REFERENCES.items():
        report.lines.append(f"  {name:15}{other!s:16}{bayesian[name]:9.2f}σ{frequentist[name]:8.2f}σ")


def _read(args: argparse.Namespace) -> "Masers":
    if args.file is None and any(getattr(args, name) for name in TABLE_OPTIONS):
        raise InputError("--column, --unit, --sheet and --readme describe FILE, and no FILE was given")
    masers = fc.datasets.megamasers() if args.file is None else fc.Masers.read(args.file, **table_options(args))
    if args.velocities is None:
        return masers
    try:
        velocities: Any = [float(word) for word in args.velocities]
    except ValueError:
        if args.file is None and len(args.velocities) == 1:
            return fc.datasets.megamasers(velocities=args.velocities[0])
        raise InputError(
            f"--velocities {' '.join(args.velocities)}: give one number for each galaxy, and put FILE before it; "
            "the named corrections are for the six published galaxies"
        ) from None
    if len(velocities) != len(masers):
        raise InputError(f"--velocities has {len(velocities)} values for {len(masers)} galaxies")
    note = (
        "the velocities are from --velocities; if they are corrected for the flow, --sigma-pec should be what is left"
    )
    return replace(masers, velocity=velocities, notes=(*masers.notes, note))


def _setting(flag: str, words: list[str]) -> float | tuple[float, float] | str:
    try:
        match words:
            case ["free"]:
                return "free"
            case [value]:
                return float(value)
            case [low, high]:
                return float(low), float(high)
    except ValueError:
        pass
    raise InputError(f"{flag} {' '.join(words)}: give one value, two bounds, or 'free', and put FILE before it")


def _describe(settings: dict[str, Any]) -> str:
    def one(symbol: str, value: float | tuple[float, float]) -> str:
        return f"{symbol} free in [{value[0]:g}, {value[1]:g}]" if isinstance(value, tuple) else f"{symbol} = {value:g}"

    errors = "two-sided" if settings["two_sided"] else "symmetric"
    matter = one("Ωm", settings["Omega_m0"])
    scatter = one("σ_pec", settings["sigma_pec"])
    return f"{matter}; {scatter} km/s; {errors} distance errors; H0 in km/s/Mpc"
