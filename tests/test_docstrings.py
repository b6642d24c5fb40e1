"""Public docstrings are whole and true, and their examples run."""

import doctest
import inspect
from ast import literal_eval

import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.datasets import load_wine

import dimred_dask
from dimred_dask import LDA, METHODS, GridSearch

ESTIMATORS = [method() for method in METHODS.values()] + [GridSearch(LDA(), {"reg": [0.1]})]
WITH_EXAMPLES = [type(own).__name__ for own in ESTIMATORS] + ["nearest_neighbors", "read", "search"]


@pytest.mark.filterwarnings("ignore::dimred_dask.DimredWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda own: type(own).__name__)
def test_a_docstring_has_every_parameter_default_and_fitted_attribute(estimator):
    doc = NumpyDocString(inspect.getdoc(estimator))
    parameters = inspect.signature(type(estimator)).parameters
    assert [entry.name for entry in doc["Parameters"]] == list(parameters)
    for name, kind, _ in doc["Parameters"]:
        if (default := parameters[name].default) is None:
            assert kind.endswith(", optional")
        elif default is not inspect.Parameter.empty:
            assert literal_eval(kind.rpartition(", default ")[2]) == default
    X, y = load_wine(return_X_y=True, as_frame=True)
    fitted = {name for name in vars(estimator.fit((X - X.mean()) / X.std(), y)) if name[-1] == "_"}
    assert {entry.name for entry in doc["Attributes"]} == fitted
    assert bool(doc["References"]) == bool(getattr(estimator, "_citation", ""))


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(getattr(dimred_dask, name))
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, name, "", 0))
    assert (result.failed, result.attempted > 2) == (0, True)
