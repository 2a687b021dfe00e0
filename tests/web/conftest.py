import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from casewatch.kafka.clients import connect
from casewatch.kafka.lookups import Lookups
from casewatch.kafka.registry.registry import LiveRegistry
from casewatch.kafka.topics import prepare_topics
from casewatch.settings import load_settings
from casewatch.telemetry.metrics import Metrics
from casewatch.web.server import status_page
from tests.support.engines import watching
from tests.support.programs import program
from tests.support.topics import create_topic

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def browser():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def new_page(browser):
    """The test fails if a page throws, breaks its own policy, or turns users' text into elements."""
    pages, problems = [], []

    def new(phone=False):
        size = {"width": 390, "height": 800} if phone else {"width": 1500, "height": 940}
        pages.append(page := browser.new_page(viewport=size, has_touch=phone, is_mobile=phone))
        page.set_default_timeout(120_000)
        page.requested = set()
        page.on("request", lambda request: page.requested.add(request.url.partition("?")[0]))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or problems.append(line.text))
        return page

    yield new
    assert problems == []
    for page in pages:
        assert page.locator("img, #made").count() == 0
        page.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def pipeline(bootstrap, name):
    """The page, the topics, and a replica that only replies to look-ups, with what the test puts in it."""
    keys = {"name": name, "kafka.bootstrap": bootstrap, "kafka.input": create_topic(bootstrap, f"{name}-events", 1)}
    keys |= {"kafka.connect_timeout": 60, "web.port": 0, "timezone": "Europe/Paris"}
    settings, stop = load_settings(assignments=keys.items()), threading.Event()
    prepare_topics(admin := connect(settings), settings)
    with ExitStack() as stack:
        own = SimpleNamespace(settings=settings, metrics=Metrics(settings), hung=False, page=ExitStack())
        own.engine, own.registry = watching(cases__reorder_grace=0), LiveRegistry(settings, admin)
        lookups = stack.enter_context(closing(Lookups(settings, admin, "replica", own.metrics, 1, own.registry)))

        def turn():
            while not stop.wait(0.02):
                own.registry.poll()
                if not own.hung:
                    lookups.serve({0: own})
            own.registry.close()

        (thread := threading.Thread(target=turn)).start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        own.address = stack.enter_context(own.page).enter_context(status_page(settings))
        yield own
