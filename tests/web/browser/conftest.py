"""The page in a real browser: Chromium, or with WORKBENCH_BROWSER=firefox, the system's Firefox.

These tests skip where that browser or Playwright is missing.
"""

import os
import shutil
import threading

import pytest

from detector.web.server import address_of, listen, make_server
from detector.web.workbench import Workbench

PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
PATIENCE = 120_000  # milliseconds; it is only there to end a hang


@pytest.fixture(scope="package")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def download(downloads):
    """Clicks, and returns the file that comes. Playwright is told of no download by a stock Firefox."""

    def download(page, button):
        before = set(downloads.iterdir())
        page.click(button)
        for _ in range(PATIENCE // 100):
            page.wait_for_timeout(100)
            new = set(downloads.iterdir()) - before
            if (
                new
                and not {path.suffix for path in new} & {".part", ".crdownload"}
                and min(new).stat().st_size
            ):
                return new.pop()
        pytest.fail("nothing was downloaded")

    return download


@pytest.fixture(scope="package")
def browser(downloads):
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    name = os.environ.get("WORKBENCH_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if program is None:
        pytest.skip(f"there is no {name} on the PATH")
    playwright.expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        channel = "moz-firefox" if name == "firefox" else None  # WebDriver BiDi, which a stock Firefox speaks
        browser = getattr(driver, name).launch(
            executable_path=program, channel=channel, downloads_path=downloads
        )
        yield browser
        browser.close()


class Server:
    """It can be stopped, and started again at the same address."""

    def __init__(self):
        self.address, self._port, self._running = None, 0, None

    def start(self, folder):
        listener, server = listen(self._port), make_server(Workbench(folder))
        self.address, self._port = address_of(listener), listener.getsockname()[1]
        self._running = server, threading.Thread(target=server.run, args=([listener],))
        self._running[1].start()

    def stop(self):
        if self._running:
            (server, thread), self._running = self._running, None
            server.should_exit = True
            thread.join()


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def visit(browser, folder, server):
    """Opens a page, starting the server for the first. No page may fail, or use the network."""
    context = browser.new_context(viewport={"width": 900, "height": 700})
    context.set_default_timeout(PATIENCE)
    faults, own = [], ("data:", "blob:")
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: sent.url.startswith((server.address, *own)) or faults.append(sent.url))

    def visit(step):
        if not server.address:
            server.start(folder)
        page = context.new_page()
        page.goto(f"{server.address}#{step}")
        page.wait_for_selector("nav [aria-current]")
        return page

    yield visit
    context.close()
    assert not faults
