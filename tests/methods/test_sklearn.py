import pytest
from sklearn.utils.estimator_checks import check_estimator

from dimred_dask import METHODS


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", METHODS)
@pytest.mark.slow
def test_estimator_passes_scikit_learns_checks(name):
    results = check_estimator(METHODS[name](), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 30
    assert failed == {}
