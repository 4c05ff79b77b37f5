import os
from pathlib import Path

import pytest

import fastcosmo as fc
from fastcosmo.datasets import store

NEEDS_DATA = "needs the real catalogues: set FASTCOSMO_DATA to a folder that `fastcosmo data` filled"


@pytest.fixture(scope="session", autouse=True)
def _no_network():
    """A test that asks for a published file that is not there stops before any download."""
    published = list(store.SOURCES.values())
    download = store._download
    stop = pytest.fail if os.environ.get("FASTCOSMO_DATA") else pytest.skip

    def from_own_server(source, path, progress):
        if source in published:
            stop(NEEDS_DATA)
        download(source, path, progress)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(store, "_download", from_own_server)
        yield


@pytest.fixture(scope="session")
def data_folder():
    """The real catalogues."""
    folder = os.environ.get("FASTCOSMO_DATA")
    if not folder or not all((Path(folder) / name).exists() for name in store.SOURCES):
        pytest.skip(NEEDS_DATA)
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
