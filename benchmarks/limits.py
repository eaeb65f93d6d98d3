"""Frames and the shipped models against a time limit. ``python -m benchmarks.limits [TABLE ...]`` prints them."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import d2dopt as d2d
from benchmarks.tables import Rows, print_chosen

LIMIT = 1.0
HEADINGS = ("case", "limit, s", "runtime, s", "of which one check, s", "status", "objective")


def timed(case: str, make: Callable[[], Any], method: Any) -> tuple[object, ...]:
    d2d.solve(make(), method, time_limit=LIMIT)  # Compiles and loads the kernels.
    result = d2d.solve(problem := make(), method, time_limit=LIMIT)
    began = time.perf_counter()
    d2d.solve(problem, lambda _: result.proposal)
    check = time.perf_counter() - began
    return case, LIMIT, f"{result.runtime:.2f}", f"{check:.2f}", result.status, f"{result.objective:.6g}"


def frames() -> Rows:
    yield HEADINGS
    for links, side_m, most in [(300, 500, 6_000), (3_000, 1_500, 1), (10_000, 3_000, 1), (10_000, 3_000, 190)]:
        network = d2d.random_pairs(links, 0, side_m=side_m)
        demand = np.random.default_rng(0).integers(1, most, links, endpoint=True)
        case = f"{links:,} links, demands up to {most:,}"
        yield timed(case, lambda network=network, demand=demand: d2d.MinFrame(d2d.MaxLinks(network), demand), "auto")


def models() -> Rows:
    from d2dopt import learned

    gnn, spatial = learned.pretrained("gnn"), learned.pretrained("spatial")
    yield HEADINGS
    yield timed("gnn, 3,000 links", lambda: d2d.MaxLinks(d2d.random_pairs(3_000, 0, side_m=1_500)), gnn)
    yield timed("gnn, 50,000 links", lambda: d2d.MaxLinks(d2d.random_pairs(50_000, 0, side_m=6_500)), gnn)
    yield timed("gnn, 10,000 devices", lambda: d2d.MaxLinks(d2d.random_cell(10_000, 0)), gnn)
    yield timed("rate, 3,000 links", lambda: d2d.SumRate(d2d.random_pairs(3_000, 0)), learned.pretrained("rate"))
    yield timed("spatial, 7,500 links", lambda: d2d.MinAge(d2d.random_pairs(7_500, 0)), spatial)
    yield timed("spatial, 50,000 links", lambda: d2d.MinAge(d2d.random_pairs(50_000, 0, side_m=6_500)), spatial)


if __name__ == "__main__":
    print_chosen({"frames": frames, "models": models})
