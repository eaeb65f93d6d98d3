import time

from numba.core import caching

from d2dopt import compiled


def test_kernel_runs_where_no_cache_folder_is_writable(monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])

    @compiled.kernel
    def double(value):
        return 2 * value

    assert double(21) == 42


def test_clock_leaves_compilation_out():
    @compiled.inner_kernel
    def double(value):
        return 2 * value

    left_out = time.perf_counter() - compiled.clock()
    double.compile("(int64,)")
    assert time.perf_counter() - compiled.clock() > left_out + 1e-3
