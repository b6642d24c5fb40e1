import pytest

from dimred_dask import Study, search
from dimred_dask.study import job
from tests.samples import write_table


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Search a table into tmp_path / "run", without the seconds that drawing a report takes."""
    monkeypatch.setattr(job, "report_page", lambda *args, **tables: "")

    def run(X, y, columns=None, **settings):
        data = write_table(tmp_path / "data.csv", X, y, **(columns or {}))
        defaults = {
            "methods": {"lda": {"reg": 0.1}},
            "classifiers": ["1nn"],
            "out": tmp_path / "run",
        }
        return search(Study(data=data, **(defaults | settings)))

    return run
