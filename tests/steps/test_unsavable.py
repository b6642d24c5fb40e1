"""A user's estimator that no model could be saved with."""

import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import FunctionTransformer

from dimred_dask import InputError, search


class Centring(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.centre_ = lambda Z: Z - X.mean(axis=0)
        return self

    def transform(self, X):
        return self.centre_(X)


@pytest.mark.parametrize("estimator", [FunctionTransformer(lambda X: X), Centring()])
def test_a_lambda_is_refused_before_any_fold(estimator, tmp_path):
    with pytest.raises(InputError, match="holds a lambda"):
        search("sample:iris", methods={"mine": {"estimator": estimator}}, out=tmp_path / "run")
    assert not list(tmp_path.glob("run/work/fits/*"))
