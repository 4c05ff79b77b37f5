"""The standard photons and neutrinos. A density is ω = Ω (H0 / 100)²."""

T_CMB = 2.7255  # K
N_EFF = 3.044
NEUTRINO_MASS = 0.06  # eV


def photon_density(temperature: float) -> float:
    return 2.47297e-5 * (temperature / T_CMB) ** 4


def massless_density(temperature: float, n_eff: float) -> float:
    """Of photons and of neutrinos that have no mass."""
    return photon_density(temperature) * (1 + n_eff * 7 / 8 * (4 / 11) ** (4 / 3))
