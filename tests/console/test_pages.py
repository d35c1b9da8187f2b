import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import ok, problem

DIABETES = Path(__file__).parents[2] / "examples" / "diabetes.csv"


def page(server, route, **query):
    reply = server.get(f"/console/{route}", params=query)
    assert reply.status_code == 200, reply.text
    return reply.text


def test_the_example_is_the_file_in_the_repository(server):
    assert page(server, "diabetes.csv") == DIABETES.read_text()


def test_the_policy_allows_nothing_inline_and_no_other_host(server):
    policy = server.get("/").headers["content-security-policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "blob:"}


def test_only_the_static_files_are_served(server):
    assert server.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    for name in ("pages.py", "..%2Fpages.py", "%2E%2E"):
        problem(server.get(f"/static/{name}"), 404, "not_found")


def test_the_serving_process_starts_without_the_heavy_libraries():
    script = "import sys, betahat.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "betahat.console.pages" in loaded.split()
    assert not {"jinja2", "matplotlib", "numba", "sklearn"} & set(loaded.split())


@pytest.mark.skipif(not shutil.which("curl"), reason="there is no `curl` on the PATH")
def test_the_curl_commands_work_as_shown(server, tmp_path):
    rows = [f"2024-01-{day:02},{'ab'[day % 3 > 0]},{day**2 % 7},{day + day % 4}" for day in range(1, 22)]
    names = ["day", "it's; $HOME", "`n`"]
    data = tmp_path / "data.csv"
    data.write_text("\n".join([",".join([*names, "y"]), *rows]))
    card = server.fit(data, target="y", features=names, kind="ridge", alpha=2)
    commands = re.findall(r"<pre[^>]*>(.*?)</pre>", page(server, f"models/{card['ref']}"), re.DOTALL)
    predicted, refitted = (
        json.loads(
            subprocess.check_output(f"{html.unescape(command)} -s --noproxy '*'", shell=True, cwd=tmp_path)
        )
        for command in commands
    )
    typical = dict(zip(names, ["2024-01-11", "b", 2], strict=True))
    assert predicted == server.predict(card, {"records": [typical]})
    assert (refitted["spec"], refitted["coefficients"]) == (card["spec"], card["coefficients"])


def test_the_table_has_the_summary_of_the_chosen_target(server):
    ref = server.fit(DIABETES, target=["progression", "bmi"])["ref"]
    term = ok(server.get(f"/v1/models/{ref}/summary", params={"target": "bmi"}))["terms"][3]
    cells = re.sub(r"(<[^>]+>|\s)+", " ", page(server, f"models/{ref}/coefficients", target="bmi"))
    assert f" {term['name']} {term['estimate']:.4g} {term['se']:.3g} " in cells
    assert "<strong>bmi</strong>" in page(server, f"models/{ref}", target="bmi")


def test_an_import_without_its_summary_shows_what_it_can(server):
    exported = server.get(f"/v1/models/{server.fit(DIABETES, target='progression')['ref']}/export").content
    ref = ok(server.post("/v1/models/import", content=exported), 201)["ref"]
    (plot,) = re.findall(r'data-plot="(.*?)"', page(server, f"models/{ref}"))
    assert "one unit of a feature" in server.get(f"{plot}.svg").text
    assert "Std. error" not in page(server, f"models/{ref}/coefficients")
    problem(server.get(f"/v1/models/{ref}/plots/path.svg"), 409, "no_summary")


def test_undefined_values_show_as_dashes(server):
    ref = server.fit({"X": [[1, 2], [2, 1], [4, 4]], "y": [5, 5, 5]})["ref"]
    for part in ("", "/path", "/coefficients", "/versions"):
        text = page(server, f"models/{ref}{part}")
        assert "–" in text
        assert not re.search(r"\b(None|nan)\b", text)


def test_wide_data_makes_short_pages(server):
    rows = {
        "X": [[(row + 1) * column % 17 for column in range(3_000)] for row in range(8)],
        "y": list(range(8)),
    }
    dataset = ok(server.post("/v1/datasets", json=rows), 201)["id"]
    assert page(server, f"datasets/{dataset}").count("data-feature=") == 500
    ref = server.fit({"dataset": dataset}, kind="ridge", alpha=1)["ref"]
    assert "too many for a form" in page(server, f"models/{ref}")
    assert "The first 1,000 are listed" in page(server, f"models/{ref}/coefficients")
