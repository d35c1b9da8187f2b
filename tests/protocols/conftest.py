import pytest

from tests.protocols.support import fit_cities, fit_plane


@pytest.fixture(scope="module")
def numeric(server):
    return fit_plane(server)


@pytest.fixture(scope="module")
def mixed(server):
    return fit_cities(server)
