import os
from pathlib import Path

import pytest

from tests.server import Server


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("BETAHAT_REFERENCE_DATA")
    if not folder:
        pytest.skip("BETAHAT_REFERENCE_DATA does not name the folder of published data sets")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with default settings, shared by the tests that do it no harm."""
    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running
    assert "Internal error" not in running.log.read_text()
