import numpy as np

from dimred_dask.kernels.compiled import compiled


def test_a_loop_runs_where_its_compiled_form_cannot_be_kept():
    """Numba finds no place for a function without a file, as for one in a read-only install."""
    names = {}
    exec("def total(values):\n    return values.sum()", names)
    assert compiled(names["total"])(np.arange(4.0)) == 6
