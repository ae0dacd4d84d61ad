from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from support.viewer import chromium, viewing

expect.set_options(timeout=30_000)


# Playwright keeps an event loop running, which other tests must not meet.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A test also fails if the page throws, breaks its own policy, or asks another host for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1440, "height": 1000}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda it: "Content Security Policy" in it.text and faults.append(it.text))
        page.on("request", lambda it: "127.0.0.1" in it.url or faults.append(it.url))
        yield page
    assert faults == []


@pytest.fixture
def view():
    """Starts a viewer of some folders, for the length of the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(viewing(*arguments, **options))
