"""Load from wrk: one thread, on this process's core."""

import json
import shutil
import subprocess
from pathlib import Path

from benchmarks.checks import Failed
from benchmarks.client import HOST
from benchmarks.harness import Missing

CONNECTIONS, SECONDS = 16, 2
SCRIPT = Path(__file__).with_name("post.lua")


def require():
    if not shutil.which("wrk"):
        raise Missing("put wrk on PATH")


def seconds_per_request(port, request, connections=CONNECTIONS):
    (body,) = request.pieces
    options = ["--threads=1", f"--connections={connections}", f"--duration={SECONDS}s", f"--script={SCRIPT}"]
    command = ["wrk", *options, f"http://{HOST}:{port}{request.path}", "--", body]
    output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    totals = json.loads(output.splitlines()[-1])
    if totals["errors"] or not totals["requests"]:
        raise Failed(f"requests to {request.path} failed under load:\n{output}")
    return totals["microseconds"] / 1e6 / totals["requests"]
