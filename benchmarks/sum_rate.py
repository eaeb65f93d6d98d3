"""On/off sum rate. Run ``python -m benchmarks.sum_rate [TABLE ...]`` on an idle machine.

Times are CPU times on one thread, after compilation, from the matrix (or from positions past 100 links) to the answer.
"""

import time
from collections.abc import Callable
from statistics import geometric_mean, mean
from typing import Any

import numpy as np

import d2dopt as d2d
from benchmarks.sum_rate_peers import chain_tree, plain_fplinq, sum_rate
from benchmarks.tables import Rows, print_chosen
from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.baselines import flashlinq, fplinq, greedy, itlinq
from d2dopt.solvers.sum_rate.large_table import AnyTable, LargeTable
from d2dopt.solvers.sum_rate.prove import prove
from d2dopt.solvers.sum_rate.search import search
from d2dopt.solvers.sum_rate.table import Table

SEED = 80_000  # Of the first instance. Nothing was tuned on these.


def placed(links: int, seed: int, side_m: float = 500) -> LargeTable:
    """The setting of Cui, Shen and Yu, with their gap of 6 dB."""
    network = d2d.random_pairs(links, SEED + seed, side_m=side_m)
    noise = network.noise_w[network.links[:, 1]]
    signal = network.signal_w(network.links) / noise / 10**0.6
    return LargeTable(signal, np.ones(links), np.zeros((0, links)), network.links, network, noise)


def spread(links: int, seed: int) -> LargeTable:
    """At their density of 50 links to 500 m squared."""
    return placed(links, seed, 500 * (links / 50) ** 0.5)


def pairs(links: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    table = placed(links, seed).among(np.arange(links))
    return table.signal, table.cross


def rayleigh(links: int, seed: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    snr = np.random.default_rng(SEED + seed).exponential(1 / noise, (links, links))
    return snr.diagonal().copy(), snr - np.diag(snr.diagonal())


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.process_time()
    return call(*arguments), time.process_time() - began


def proved(signal: np.ndarray, cross: np.ndarray) -> tuple[float, float]:
    schedule, bound = prove(Table.of(signal, cross), Budget.starting_now(60, None))
    return sum_rate(signal, cross, schedule), bound


def exact_value(table: AnyTable, schedule: np.ndarray) -> float:
    return table.among(np.flatnonzero(schedule)).value(np.ones(schedule.sum()))


def against_a_plain_tree() -> Rows:
    yield "Links", "Layouts", "d2dopt", "Plain tree", "Ratio (geometric mean)", "Same optimum"
    proved(*pairs(20, 0)), chain_tree(*pairs(10, 0))
    for links, count in ((30, 10), (40, 10), (50, 5)):
        cases = [pairs(links, seed) for seed in range(count)]
        ours, theirs = [timed(proved, *case) for case in cases], [timed(chain_tree, *case) for case in cases]
        fast, slow = (geometric_mean(seconds for _, seconds in runs) for runs in (ours, theirs))
        same = sum(abs(own[0][0] / other[0] - 1) < 1e-6 for own, other in zip(ours, theirs, strict=True))
        yield links, count, f"{1e3 * fast:.1f} ms", f"{1e3 * slow:,.0f} ms", f"{slow / fast:.0f}", same


def proofs() -> Rows:
    yield "Setting", "Links", "Proved in 60 s", "Geometric mean", "Slowest", "Largest gap"
    proved(*pairs(70, 0))
    for name, cases in (
        ("Cui", [pairs(50, seed) for seed in range(100)]),
        ("Cui", [pairs(80, seed) for seed in range(10)]),
        ("Rayleigh, noise 1", [rayleigh(30, seed, 1) for seed in range(20)]),
        ("Rayleigh, noise 0.01", [rayleigh(30, seed, 0.01) for seed in range(20)]),
        ("Cui", [pairs(100, seed) for seed in range(3)]),
    ):
        answers, seconds = zip(*(timed(proved, *case) for case in cases), strict=True)
        gaps = np.array([bound / value - 1 for value, bound in answers])
        times = f"{geometric_mean(seconds):.3f} s", f"{max(seconds):.3f} s"
        yield name, len(cases[0][0]), f"{(gaps <= 1e-6).sum()} of {len(cases)}", *times, f"{gaps.max():.1%}"


def fifty_links() -> Rows:
    yield "Method", "Mean share of the optimum", "Worst", "Time"
    cases = [pairs(50, seed) for seed in range(100)]
    optima = [proved(*case)[0] for case in cases]
    methods: dict[str, Callable[..., np.ndarray]] = {
        method.__name__: lambda signal, cross, method=method: method(Table.of(signal, cross), Budget())
        for method in (search, fplinq, greedy, itlinq, flashlinq)
    }
    for name, method in (methods | {"FPLinQ in NumPy": plain_fplinq}).items():
        method(*cases[0])
        schedules, seconds = zip(*(timed(method, *case) for case in cases), strict=True)
        shares = [sum_rate(*case, on) / best for case, on, best in zip(cases, schedules, optima, strict=True)]
        yield name, f"{mean(shares):.2%}", f"{min(shares):.1%}", f"{1e3 * mean(seconds):.2f} ms"


def large_searches() -> Rows:
    yield "Links", "Layouts", "Search over FPLinQ", "Least", "Search", "FPLinQ"
    search(spread(200, 0), Budget())
    for links, count in ((500, 10), (2_000, 4), (10_000, 2)):
        ratios, times = [], []
        for seed in range(count):
            runs = [timed(method, spread(links, seed), Budget()) for method in (search, fplinq)]
            ours, theirs = (exact_value(spread(links, seed), schedule) for schedule, _ in runs)
            ratios.append(ours / theirs)
            times.append([seconds for _, seconds in runs])
        seconds = (f"{average:.2f} s" for average in np.mean(times, axis=0))
        yield f"{links:,}", count, f"{mean(ratios):.1%}", f"{min(ratios):.1%}", *seconds


def large_bounds() -> Rows:
    yield "Links", "Time limit", "Bound over value", "Time"
    prove(spread(200, 0), Budget(work_left=0.3))
    for links, limit in ((200, 5), (1_000, 5), (10_000, 1), (10_000, 5), (10_000, 60)):
        (schedule, bound), seconds = timed(prove, table := spread(links, 0), Budget.starting_now(limit, None))
        yield f"{links:,}", f"{limit} s", f"{bound / exact_value(table, schedule):.2f}", f"{seconds:.1f} s"


if __name__ == "__main__":
    tables = against_a_plain_tree, proofs, fifty_links, large_searches, large_bounds
    print_chosen({table.__name__: table for table in tables})
