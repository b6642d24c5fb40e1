import pytest

from dimred_dask import search


@pytest.fixture
def study(tmp_path, no_report):
    """Search a frame with the default method alone, and otherwise with no option."""

    def study(frame, **settings):
        return search(frame, **({"methods": ["ridge"], "out": tmp_path / "run"} | settings))

    return study
