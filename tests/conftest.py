import os
from pathlib import Path

import pytest

import fastcosmo as fc


@pytest.fixture(scope="session")
def data_folder():
    """The real catalogues. Tests never download them."""
    folder = os.environ.get("FASTCOSMO_DATA")
    if not folder or not all((Path(folder) / name).exists() for name in fc.datasets.store.SOURCES):
        pytest.skip("needs the real catalogues: set FASTCOSMO_DATA to a folder that `fastcosmo data` filled")
    return Path(folder)


@pytest.fixture(scope="session")
def pantheon(data_folder):
    return fc.datasets.pantheon()


@pytest.fixture(scope="session")
def lusso(data_folder):
    return fc.datasets.lusso2020()


@pytest.fixture(scope="session")
def pantheon_expansion(pantheon):
    return fc.reconstruct(pantheon, draws=1000, seed=1)


@pytest.fixture
def set_threads():
    yield fc.set_threads
    fc.set_threads(None)


@pytest.fixture(scope="session")
def mock_supernovae():
    return fc.simulate.supernovae(seed=1)


@pytest.fixture(scope="session")
def mock_quasars():
    return fc.simulate.quasars(seed=2)


@pytest.fixture(scope="session")
def mock_expansion(mock_supernovae):
    return fc.reconstruct(mock_supernovae, seed=3)


@pytest.fixture(scope="session")
def mock_calibration(mock_quasars, mock_expansion):
    return fc.calibrate(mock_quasars, mock_expansion, seed=4)
