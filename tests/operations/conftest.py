import pytest

from tests.operations.postgres import Postgres, find_programs
from tests.server import Server


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """For one module, whose tests may harm it. It has one worker and room for two more requests."""
    with Server(tmp_path_factory.mktemp("own") / "data", max_queue=2) as running:
        yield running
    assert "Internal error" not in running.log.read_text()


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        pytest.skip("PostgreSQL is not installed under /usr/lib/postgresql")
    with Postgres(programs) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def new_database(request):
    """Makes the settings for an empty database."""
    if request.param == "sqlite":
        return dict
    cluster = request.getfixturevalue("postgres")
    return lambda: {"database_url": cluster.new_database()}
