"""The early universe by SciPy's adaptive integrals, and by CAMB. Neither imports anything from the package."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.interpolate import CubicSpline

C = 299792.458
PHOTONS = 2.47297e-5
EACH_NEUTRINO = PHOTONS * 3.044 / 3 * 7 / 8 * (4 / 11) ** (4 / 3)
MASS_OVER_TEMPERATURE = 0.06 / (8.617333262e-5 * 2.7255 * (4 / 11) ** (1 / 3) * (3.044 / 3) ** (1 / 4))


def fermi_dirac(mass):
    """A neutrino's density over that with no mass, which is in units of its temperature."""
    return quad(lambda x: x * x * np.hypot(x, mass) / (np.exp(x) + 1), 0, 60, epsrel=1e-11)[0] / (7 * np.pi**4 / 120)


STEPS = np.linspace(0, 25, 250)
LOG_MASSIVE = CubicSpline(STEPS, np.log([fermi_dirac(MASS_OVER_TEMPERATURE * np.exp(-t)) for t in STEPS]))
NEUTRINO_TODAY = EACH_NEUTRINO * fermi_dirac(MASS_OVER_TEMPERATURE)


def horizons(H0, omega_b, omega_bc, curvature, density, z_star, z_drag, breaks=()):
    """r_d in Mpc and θ*, for dark energy whose `density(z)` is 1 today."""
    today = (H0 / 100) ** 2
    dark = today * (1 - curvature) - omega_bc - NEUTRINO_TODAY - PHOTONS - 2 * EACH_NEUTRINO

    def conformal(t):
        """c dz / H by t = ln(1+z)."""
        x = np.exp(t)
        radiation = (PHOTONS + EACH_NEUTRINO * (2 + np.exp(LOG_MASSIVE(t)))) * x**4
        return x * C / 100 / np.sqrt(radiation + omega_bc * x**3 + curvature * today * x**2 + dark * density(x - 1))

    def sound(z):
        def integrand(t):
            return conformal(t) / np.sqrt(3 * (1 + 0.75 * omega_b / PHOTONS * np.exp(-t)))

        return quad(integrand, np.log1p(z), STEPS[-1], epsrel=1e-10)[0]

    comoving = quad(conformal, 0, np.log1p(z_star), points=np.log1p(breaks) if breaks else None, epsrel=1e-10)[0]
    root = np.sqrt(complex(curvature)) * H0 / C
    return sound(z_drag), sound(z_star) / ((np.sinh(root * comoving) / root).real if curvature else comoving)


def camb_background(H0, omega_b, omega_bc, curvature=0.0, w0=-1.0, wa=0.0, w=None):
    """Dark energy has w0 and wa, or else the function w(z). It comes with its Ωm."""
    camb = pytest.importorskip("camb")
    settings = camb.set_params(H0=H0, ombh2=omega_b, omch2=omega_bc - omega_b, omk=curvature, mnu=0.06, nnu=3.044)
    settings.DarkEnergy = camb.dark_energy.DarkEnergyPPF(w=w0, wa=wa)
    if w is not None:
        a = np.geomspace(1e-9, 1, 3000)
        settings.DarkEnergy.set_w_a_table(a, w(1 / a - 1))
    return camb.get_background(settings), settings.omegam
