import json
import subprocess
from pathlib import Path

import pytest

from tests.protocols.support import BY_CITY, COLUMNS, ROWS, assert_close, plane
from tests.server import environment

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-clients/bin/python"

pytestmark = pytest.mark.skipif(
    not (ROOT / ".venv-clients/.done").exists(), reason="the clients are not installed: run `make clients`"
)


@pytest.fixture
def run(server, numeric, mixed):
    def report_of(script):
        task = {"url": server.url, "numeric": numeric, "mixed": mixed, "rows": ROWS, "columns": COLUMNS}
        done = subprocess.run(
            [PYTHON, ROOT / "tests/clients" / script],
            input=json.dumps(task),
            env=environment() | {"no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout.splitlines()[-1])
        assert report["healthy"] == [True] * 3
        assert report["absent_is_ready"] is False
        for predictions in report["matrix"].values():
            assert_close(predictions, plane(ROWS))
        return report

    return report_of


def test_tritonclient(run):
    report = run("triton_calls.py")
    assert_close(report["columns"], BY_CITY)
    assert report["id"] == "first"
    assert report["server"]["extensions"] == ["binary_tensor_data"]
    assert report["metadata"]["inputs"][0]["shape"] == [-1, 2]
    assert report["too_narrow"][0] == "400"
    assert "the model needs 2" in report["too_narrow"][1]
    assert report["absent"][0] == "404"


def test_kserve_client(run):
    assert_close(run("kserve_calls.py")["columns"], [BY_CITY] * 2)
