"""Our Numba loops, used where NumPy's temporaries would be the cost.

Numba takes a second to load, so that waits for a loop's first call, and tiny inputs avoid it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from typing import Any

TINY = 200_000  # operations, below which a plain NumPy form takes under a millisecond


class _Loop:
    def __init__(self, func: Callable, **options: Any) -> None:
        update_wrapper(self, func)
        self.py_func = func
        self._options = options

    def __call__(self, *args: Any) -> Any:
        return self._dispatcher(*args)

    @cached_property
    def _dispatcher(self) -> Callable:
        import numba

        names = self.py_func.__globals__
        for name in self.py_func.__code__.co_names:  # Numba must see the loops that this one calls.
            if isinstance(names.get(name), _Loop):
                names[name] = names[name]._dispatcher
        jit = numba.njit(nogil=True, error_model="numpy", **self._options)(self.py_func)
        with suppress(RuntimeError):  # With nowhere to write, each process compiles for itself.
            jit.enable_caching()
        return jit


# Sums may be reordered so that they vectorise. Infinity and NaN keep their meaning.
compiled = partial(_Loop, fastmath={"reassoc"})
# For loops whose accuracy depends on the written order of operations.
compiled_in_order = _Loop
