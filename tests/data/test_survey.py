import dask
import numpy as np
import pytest
from scipy import sparse

from dimred_dask import Dataset, InputError
from dimred_dask.blocks.arrays import as_matrix
from dimred_dask.data.survey import survey
from dimred_dask.steps.preprocessing.value_checks import require_usable, scale_notes
from tests.samples import small_blocks, stored

COUNTS = np.random.default_rng(0).poisson(0.5, (12, 130)) * 300.0


def test_the_fingerprint_follows_the_values_and_not_their_form(tmp_path):
    plain = survey(as_matrix(COUNTS)).fingerprint
    with dask.config.set(small_blocks(COUNTS)):
        for form in (sparse.csr_array(COUNTS), stored(COUNTS, tmp_path), COUNTS.astype(np.int16)):
            assert survey(as_matrix(form)).fingerprint == plain
    nudged = COUNTS.copy()
    nudged[7, 100] += 1e-9
    others = [survey(as_matrix(X)).fingerprint for X in (nudged, COUNTS[::-1], COUNTS[:, ::-1])]
    assert len({plain, *others}) == 4


@pytest.mark.parametrize(
    ("value", "steps", "message"),
    [
        (np.nan, ["standardize"], "1 missing.*'s3', feature 'g5'.*--preprocess impute,standardize"),
        (np.nan, ["log_cpm", "impute"], "--preprocess impute,log_cpm"),
        (-np.inf, ["impute"], "infinite value at sample 's3', feature 'g5'"),
        (-2, ["log1p"], "negative values, down to -2"),
        (1e200, [], "Rescale"),
    ],
)
def test_unusable_values_are_named(value, steps, message):
    X = COUNTS.copy()
    X[3, 5] = value
    ids, names = ([f"{letter}{i}" for i in range(130)] for letter in "sg")
    data, matrix = Dataset(X, sample_ids=ids, feature_names=names), as_matrix(X)
    with pytest.raises(InputError, match=message):
        require_usable(survey(matrix), matrix, data, steps, "the table")


def test_raw_counts_are_noted_unless_logged_or_pixels():
    found = survey(as_matrix(COUNTS))
    assert "raw counts" in scale_notes(found, Dataset(COUNTS), ["standardize"])[0]
    assert scale_notes(found, Dataset(COUNTS), ["log_cpm"]) == []
    assert scale_notes(found, Dataset(COUNTS, image_shape=(10, 13)), []) == []
    assert scale_notes(survey(as_matrix(COUNTS + 0.5)), Dataset(COUNTS), []) == []
