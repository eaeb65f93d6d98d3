"""How every numba kernel in the package is compiled."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.cpython.unsafe.numbers import trailing_zeros

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops vectorise. NaN and infinity keep their meaning.
_SETTINGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nsz"},
}

lowest_bit = cast(Callable[[int], int], trailing_zeros)  # The place of the lowest set bit. For kernels only.


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL while running, and keep the machine code on disk."""
    try:
        return cast(Function, numba.njit(cache=True, **_SETTINGS)(function))
    except RuntimeError:  # Neither the package's folder nor the user's is writable.
        return cast(Function, numba.njit(**_SETTINGS)(function))


def inner_kernel(function: Function) -> Function:
    """A kernel that only other kernels call, and that allocates no array.

    It needs no entry from Python, which halves its compile time, and counts no references, which makes calls free.
    """
    lean: dict[str, Any] = {"no_cpython_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(**_SETTINGS, **lean)(function))


@inner_kernel
def next_random(state: np.uint64) -> np.uint64:
    """Knuth's linear congruential generator, for kernels. Its high bits are the good ones."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


class _Stopwatch(event.Listener):
    """Adds up the time that numba spends compiling kernels, or loading them from disk."""

    total, began, depth = 0.0, 0.0, 0

    def on_start(self, _: object) -> None:
        self.began, self.depth = (self.began if self.depth else time.perf_counter()), self.depth + 1

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if not self.depth:
            self.total += time.perf_counter() - self.began


_compiling = _Stopwatch()
event.register("numba:compiler_lock", _compiling)


def clock() -> float:
    """Seconds on a clock that leaves compilation out, so that a first solve is as good as later ones."""
    return time.perf_counter() - _compiling.total
