"""The report on Li et al. (2021): its numbers and its seven figures."""

from ..papers.published_row import Row
from ..papers.quasars import analyses, comparison
from .candle_report import CandleReport
from .report import Report


def paper(seed: int, progress: bool) -> tuple[Report, list[Row]]:
    results = analyses(seed, progress)
    report = CandleReport(results["quasars"], [results["supernovae"]], results["calibration"])
    report.add_diagram(results["hubble_diagram"])
    report.add_cosmology(results["cosmology"]["all"], lambda: results["cosmology_pantheon"])
    report.add_inside(results["cosmology"]["inside"])
    report.add_history(results["expansion_from_quasars"])
    report.add_trend(results["drift"])
    report.add_bins(results["redshift_bins"])
    report.add_linmix(results["linmix"])
    report.add_correlation(results["residual_correlation"])
    report.add_joint(results["joint"])
    for name in "cosmology_pantheon", "cosmology_pantheon_plus", "calibration_all", "calibration_pantheon_plus":
        report.add(name, results[name])
    for name in "residuals", "expansion_with_drift", "calibration_default", "expansion_default":
        report.add(name, results[name])
    for name in "cosmology_calibration_held", "cosmology_independent_noise", "cosmology_default":
        report.numbers[name] = {part: fit.summary() for part, fit in results[name].items()}
    return report, comparison(results)
