"""The settings of our Numba loops, used where NumPy's temporaries would be the cost."""

import numba

# Sums may be reordered so that they vectorise. Infinity and NaN keep their meaning.
compiled = numba.njit(cache=True, nogil=True, fastmath={"reassoc"}, error_model="numpy")
# For loops whose accuracy depends on the written order of operations.
compiled_in_order = numba.njit(cache=True, nogil=True, error_model="numpy")
