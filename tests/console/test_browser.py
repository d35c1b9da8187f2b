import csv
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.server import Server, ok

DIABETES = Path(__file__).parents[2] / "examples" / "diabetes.csv"
HOUSES = {"X": [[2, 48], [3, 70], [3, 82], [4, 95], [5, 104]], "y": [191, 268, 301, 366, 402]}


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def await_plots(page, count):
    expect(page.locator(".plot img[src]")).to_have_count(count)
    expect(page.locator("[data-version]").first).to_be_visible()
    for image in page.locator(".plot img").all():
        expect(image).to_have_js_property("complete", True)
        assert image.evaluate("image => image.naturalWidth") > 0


def shown_prediction(page):
    button(page, "Predict").click()
    answer = page.locator("output strong")
    expect(answer).not_to_be_empty()
    return float(answer.inner_text().replace(",", "").replace("−", "-"))


def downloaded(page, action):
    with page.expect_download() as download:
        action()
    return download.value.path().read_bytes()


def test_from_upload_to_fit_to_prediction_to_promotion(server, visit):
    page = visit(server)
    page.get_by_label("Choose a file").set_input_files(DIABETES)
    expect(page.get_by_text("442 rows")).to_be_visible()
    page.get_by_label("Name").fill("journey")
    page.get_by_role("checkbox", name="s6").uncheck()
    button(page, "Fit").click()
    await_plots(page, 5)
    card = ok(server.get("/v1/models/journey"))
    assert (card["spec"]["kind"], card["targets"]) == ("lasso", ["progression"])
    assert "s6" not in card["features"]
    expect(page.locator(".metrics")).to_contain_text(f"{card['alpha']:.4g}")

    page.get_by_label("bmi", exact=True).fill("35")
    row = {name: float(page.get_by_label(name, exact=True).input_value()) for name in card["inputs"]}
    assert shown_prediction(page) == pytest.approx(
        server.predict(card, {"records": [row]})["predictions"][0], 1e-4
    )
    table = downloaded(page, lambda: page.get_by_label("Predict a file").set_input_files(DIABETES))
    assert len(list(csv.DictReader(table.decode().splitlines()))) == 442

    page.get_by_role("slider").press("Home")
    expect(page.locator(".reading")).to_contain_text("0 features")
    assert set(page.locator(".slider .number").all_inner_texts()) == {"0"}
    with page.expect_response(re.compile(r"geometry\.svg.*x=age")):
        page.get_by_label("Across").select_option("age")
    with page.expect_response(re.compile(r"path\.svg.*theme=dark")):
        page.emulate_media(color_scheme="dark")
    assert downloaded(page, button(page, "Save the cv plot as PNG").click).startswith(b"\x89PNG")
    exported = server.get("/v1/models/journey/export", params={"format": "sql"})
    assert downloaded(page, button(page, "Export SQL").click) == exported.content

    button(page, "Promote").click()
    expect(page.get_by_text("answers with version 1")).to_be_visible()
    page.go_back()
    page.get_by_label("Name").fill("journey")
    page.get_by_label("Linear").check()
    button(page, "Fit").click()
    for action, version in (("Promote", 2), ("Roll back", 1)):
        button(page, action).click()
        expect(page.get_by_text(f"answers with version {version}")).to_be_visible()
        assert ok(server.get("/v1/models/journey@production"))["version"] == version
    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").click()
    expect(page.get_by_role("link", name="journey@1")).to_be_visible()
    assert server.get("/v1/models/journey@2").status_code == 404


def test_an_error_appears_beside_its_cause(server, visit):
    page = visit(server, refusals=[404, 422])
    button(page, "Try the diabetes example").click()
    for label, wrong, mention in (("Alpha", "-1", "alpha"), ("Name", "two words", "name")):
        field = page.get_by_label(label)
        field.fill(wrong)
        field.press("Enter")
        expect(field).to_be_focused()
        expect(field).to_have_accessible_description(re.compile(mention))
        field.fill("")
    page.get_by_text("More of the spec").click()
    page.get_by_label("Further fields").fill('{"weight": "absent"}')
    button(page, "Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("'absent'")

    page.goto(f"{server.url}/#/models/{server.fit(HOUSES)['ref']}")
    page.get_by_label("x1", exact=True).fill("")
    button(page, "Predict").click()
    expect(page.get_by_label("x1", exact=True)).to_have_accessible_description(re.compile("'x1'"))
    page.goto(f"{server.url}/#/models/never-fitted")
    expect(page.get_by_role("alert")).to_contain_text("There is no model 'never-fitted'")


def test_hostile_names_stay_text_on_a_phone(server, visit):
    names = ["<img src=x onerror=alert(1)>", "\"'><i>$a$</i>", "__proto__", "面積" * 40, "<u>価格</u>"]
    levels = ["</option><script>alert(1)</script>", "東京"]
    rows = [[levels[row % 2], row, row**2 % 7, row**3 % 11, 3 * row + row % 3] for row in range(30)]
    content = "\n".join(
        ",".join('"' + str(cell).replace('"', '""') + '"' for cell in row) for row in [names, *rows]
    )
    page = visit(server)
    page.set_viewport_size({"width": 360, "height": 740})
    overflow = "document.documentElement.scrollWidth > innerWidth"
    expect(page.locator("[data-drop]")).to_be_visible()
    dropped = page.evaluate_handle(
        """content => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([content], "<i>.csv"));
            return transfer;
        }""",
        content,
    )
    page.dispatch_event("[data-drop]", "drop", {"dataTransfer": dropped})
    expect(page.locator("tbody th")).to_have_text(names)
    expect(page.locator("h1")).to_have_text("<i>.csv")
    assert not page.evaluate(overflow)

    button(page, "Fit").click()
    await_plots(page, 5)
    expect(page.locator(".inputs label > span")).to_have_text(names[:-1])
    expect(page.locator(".inputs option")).to_have_text(levels)
    assert shown_prediction(page) == pytest.approx(44.5, abs=1)
    expect(page.locator("main :is(i, u, script, img[onerror])")).to_have_count(0)
    assert not page.evaluate(overflow)


def test_the_console_asks_for_a_key_and_the_read_key_changes_nothing(tmp_path, visit):
    with Server(tmp_path / "data", api_key="full-secret", read_key="read-secret") as server:
        server.fit(HOUSES, "private")
        page = visit(server, "/#/models/private", refusals=[401, 403])

        def enter(key):
            page.get_by_label("Key").fill(key)
            page.keyboard.press("Enter")

        enter("wrong")
        expect(page.get_by_role("alert")).to_contain_text("does not know this key")
        enter("read-secret")
        await_plots(page, 4)
        assert shown_prediction(page) > 0
        button(page, "Promote").click()
        expect(page.locator("td.actions").get_by_role("alert")).to_contain_text("needs the full key")

        button(page, "Key").click()
        enter("full-secret")
        page.reload()
        button(page, "Promote").click()
        expect(page.get_by_text("answers with version 1")).to_be_visible()
        assert "secret" not in page.content() + page.url
        assert page.context.storage_state() == {"cookies": [], "origins": []}
        for route in ("models", "datasets", "diabetes.csv", "models/private", "models/private/path"):
            assert server.get(f"/console/{route}", headers={"Authorization": ""}).status_code == 401
        page.close()


def test_a_request_runs_from_the_docs(server, visit):
    page = visit(server, "/docs")
    for summary, status in (("Fit a model", "201"), ("Draw a plot", "200")):
        operation = page.locator(".opblock", has=page.get_by_text(summary, exact=True))
        operation.get_by_text(summary, exact=True).click()
        button(operation, "Try it out").click()
        button(operation, "Execute").click()
        expect(operation.locator(".live-responses-table tbody .response-col_status")).to_have_text(status)
