import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


# Playwright keeps an event loop running, which must not outlast the module that needs it.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("there is no `chromium` on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails on a request to another host, and on any error but the `refusals`."""
    context, errors, strays, expected = browser.new_context(), [], [], []
    context.set_default_timeout(30_000)

    def open_page(server, path="/", refusals=()):
        def refuse(route):
            strays.append(route.request.url)
            route.abort()

        expected.extend(refusals)
        page = context.new_page()
        page.route(lambda url: not url.removeprefix("blob:").startswith(f"{server.url}/"), refuse)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(server.url + path)
        return page

    yield open_page
    context.close()
    assert not strays
    assert [text for text in errors if not any(f"status of {status}" in text for status in expected)] == []
