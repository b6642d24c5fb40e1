from types import SimpleNamespace

import pandas as pd

from dimred_dask.commands.search.page_tables import stable_rows
from dimred_dask.report.tables import feature_titles


def test_a_long_description_shows_that_it_is_cut():
    table = pd.DataFrame({"feature": ["a", "b", "c"], "description": ["x" * 21, "y" * 20, ""]})
    assert feature_titles(table) == ["x" * 19 + "\N{HORIZONTAL ELLIPSIS}", "y" * 20, "c"]


def test_the_list_with_error_control_names_its_genes():
    table = pd.DataFrame(
        {
            "feature": ["1007_s_at", "117_at"],
            "frequency": [0.9, 0.1],
            "selected": ["True", "False"],
            "q_value": [0.05, 0.6],
            "symbol": ["DDR1", "HSPA6"],
        }
    )
    assert stable_rows(table, SimpleNamespace(image_shape=None)) == [
        {"feature": "1007_s_at", "symbol": "DDR1", "frequency": "90%", "q-value": "0.05"}
    ]
