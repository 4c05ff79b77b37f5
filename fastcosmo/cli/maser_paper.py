"""The report on Barua et al. (2025): its numbers and its four figures."""

from ..papers.masers import analyses, comparison
from ..papers.published_row import Row
from .masers import add_tension
from .report import Report


def paper(seed: int, progress: bool) -> tuple[Report, list[Row]]:
    results = analyses(seed, progress)
    rows = comparison(results)
    estimates = [row for row in rows if not row.quantity.startswith("Tension")]
    width = max(len(row.quantity) for row in estimates)
    report = Report([f"{row.quantity:{width}}  {row.ours}" for row in estimates])
    report.numbers = {"parameters": {"H0": vars(results["posterior"]["H0"])}}
    report.numbers |= {name: result.summary() for name, result in results.items()}
    report.results = {f"masers_{name}": result for name, result in results.items()}
    report.lines.append("")
    add_tension(report, results["posterior"], results["profile"])
    profiles = [results[name] for name in ("profile_free_omega_m", "profile_unphysical_omega_m", "profile")]
    report.draw("masers_fig1_corner", "maser_corner", results["posterior"])
    report.draw("masers_fig2_profile", "delta_chi2", results["profile"])
    report.draw("masers_fig3_corner_free_omega_m", "maser_corner", results["posterior_free_omega_m"])
    report.draw("masers_fig4_profile_free_omega_m", "matter_profiles", *profiles)
    return report, rows
