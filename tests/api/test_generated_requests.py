"""schemathesis makes requests from the OpenAPI schema. SCHEMATHESIS_EXAMPLES sets how many for each route."""

import os
import subprocess
import sys
from pathlib import Path

from betahat.api import examples
from tests.server import Server, environment, ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_reply_is_a_500_or_outside_the_schema(tmp_path):
    with Server(tmp_path / "data") as server:
        ok(server.post("/v1/models", json=examples.FIT), 201)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        command += ["--checks", CHECKS, "--phases", "examples,fuzzing", "--seed", "0", "--no-color"]
        command += ["--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "15")]
        command += ["--suppress-health-check", "all", "--generation-database", "none"]
        run = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-6_000:]
    assert "Internal error" not in server.log.read_text()
