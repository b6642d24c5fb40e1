import dask
import pytest


@pytest.fixture
def write(tmp_path):
    """Write text, exactly as given, to a file in the test's folder."""

    def write(text, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def small_blocks():
    """Make a few hundred values span several blocks and chunks."""
    with dask.config.set({"dimred.block-bytes": 800}):
        yield
