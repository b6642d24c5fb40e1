import gc
import os
import shutil
from contextlib import ExitStack
from contextvars import copy_context
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from dimred_dask import Study, search
from dimred_dask.blocks.cluster import connect
from dimred_dask.commands.common.folder_result import FolderResult
from tests.needs import missing
from tests.samples import write_table

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

gc.set_threshold(100_000)  # as the command does: the libraries' millions of objects never go

SLOW_FIXTURES = {"scheduler_address", "browser_page", "processes", "shared_data", "s3"}
WHOLE_COMMANDS = {"api", "commands", "flows", "formats", "operations"}  # folders of tests


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The test processes fill the cores already, and BLAS's threads would spin waiting for one."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def own_secrets(tmp_path_factory):
    """Every process that the tests start shares these, and leaves the user's alone."""
    os.environ["DIMRED_HOME"] = str(tmp_path_factory.mktemp("secrets"))


def pytest_collection_modifyitems(items):
    # These mostly wait for other processes, so they start first and the rest fill the gaps.
    items.sort(key=lambda item: item.path.parent.name not in ("operations", "flows"))
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        folder = item.path.relative_to(Path(__file__).parent).parts[0]
        is_whole = folder in WHOLE_COMMANDS or "no_report" in item.fixturenames
        if is_whole and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.portable)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("The public data sets are not in ../shared/data.")
    return folder


@pytest.fixture
def no_report(monkeypatch):
    """Spare a search the seconds that drawing its report takes."""
    monkeypatch.setattr(FolderResult, "write_page", lambda result, folder: [])


@pytest.fixture(scope="module")
def browser_page():
    """A page of headless Chromium, which lists the addresses that it has asked for."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        missing("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        yield page


@pytest.fixture(scope="session")
def scheduler_address():
    """A real cluster of two worker processes, which no test uses unless it asks for `client`."""
    # An entered client stays current in its context even when closed, so it gets its own.
    context, stack = copy_context(), ExitStack()
    first = context.run(stack.enter_context, connect(workers=2, memory_limit="2GiB"))
    cluster = first.cluster
    first.close()
    yield cluster.scheduler_address
    context.run(stack.close)


@pytest.fixture
def client(scheduler_address):
    with connect(scheduler_address) as client:
        yield client


@pytest.fixture
def run(tmp_path, no_report):
    """Search a table into tmp_path / "run"."""

    def run(X, y, columns=None, **settings):
        data = write_table(tmp_path / "data.csv", X, y, **(columns or {}))
        defaults = {
            "methods": {"lda": {"reg": 0.1}},
            "classifiers": ["1nn"],
            "out": tmp_path / "run",
        }
        return search(Study(data=data, **(defaults | settings)))

    return run


@pytest.fixture
def study(tmp_path, no_report):
    """Search a frame with the default method alone, and otherwise with no option."""

    def study(frame, **settings):
        return search(frame, **({"methods": ["ridge"], "out": tmp_path / "run"} | settings))

    return study
