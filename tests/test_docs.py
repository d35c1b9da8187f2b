"""The manual's examples run, and it mentions every setting."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from betahat.settings import PREFIX, Settings
from tests.server import Server, environment, ok

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_shell_examples_succeed(tmp_path, page):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    script = 'curl() { command curl -sS --fail-with-body "$@"; }\n' + "".join(blocks(page, "sh"))
    with Server(tmp_path / "data") as server:
        command = [
            "bash",
            "-euo",
            "pipefail",
            "-c",
            script.replace("localhost:8000", f"127.0.0.1:{server.port}"),
        ]
        done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2_000:] + done.stderr[-2_000:]


def test_the_readmes_first_example_prints_what_it_says(server):
    form = dict(re.findall(r"-F (\w+)=@?(\S+)", blocks(PAGES[0], "sh")[0]))
    ok(server.post("/v1/models", files={"file": (ROOT / form.pop("file")).read_bytes()}, data=form), 201)
    route, body = re.search(
        r"8000(\S+/predict)\s.*?--json '(.*?)'", blocks(PAGES[0], "sh")[0], re.DOTALL
    ).groups()
    printed = json.loads(blocks(PAGES[0], "json")[0])
    assert ok(server.post(route, json=json.loads(body))) == printed | {
        "predictions": pytest.approx(printed["predictions"])
    }


def test_every_setting_is_documented():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"`{PREFIX}{name.upper()}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
