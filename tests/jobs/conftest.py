import pytest

from dimred_dask import Study, search
from tests.samples import write_table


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
