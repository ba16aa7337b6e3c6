import shutil
import threading

import pytest

from tests.web import support


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def truth(folder):
    return support.write_scenes(folder, 3)


@pytest.fixture
def tab(folder, truth):
    with support.opened(folder) as tab:
        yield tab


@pytest.fixture
def with_model(folder, truth, ring_model):
    ring_model.save(folder / "workbench.safetensors")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        pytest.skip("there is no Chromium on the PATH")
    playwright.expect.set_options(timeout=120_000)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, folder):
    """Opens a page, starting the server for the first. No page may fail, or use the network."""
    from detector.web.server import address_of, listen, make_server
    from detector.web.workbench import Workbench

    context = browser.new_context(viewport={"width": 1366, "height": 700})
    context.set_default_timeout(120_000)
    listener, running, faults = listen(0), [], []
    address = address_of(listener)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))

    def visit(step):
        if not running:
            server = make_server(Workbench(folder))
            running.append((server, threading.Thread(target=server.run, args=([listener],))))
            running[0][1].start()
        page = context.new_page()
        page.goto(f"{address}#{step}")
        page.wait_for_selector("nav [aria-current]")
        return page

    yield visit
    context.close()
    for server, thread in running:
        server.should_exit = True
        thread.join()
    listener.close()
    assert not faults
