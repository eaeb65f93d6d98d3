"""Sum rate with power control. Run ``python -m benchmarks.sum_rate_power [FILE.npz] [TABLE ...]``.

The file, if given, holds the public optima of Matthiesen and others: ``gain[case, receiver, transmitter]``, of which
the first K rows and columns make an instance with noise 0.01, and ``value[K, case]``. Times are CPU times from the
matrix to the answer, after compilation.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import mean, median
from typing import Any

import numpy as np

import d2dopt as d2d
from benchmarks.sum_rate_power_peers import mixed_monotonic, plain_wmmse
from benchmarks.tables import Rows, print_chosen
from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.large_table import AnyTable, LargeTable
from d2dopt.solvers.sum_rate.power.auto import optimise
from d2dopt.solvers.sum_rate.power.search import search
from d2dopt.solvers.sum_rate.power.wmmse import wmmse
from d2dopt.solvers.sum_rate.table import Table

SEED = 90_000  # Of the first instance. Nothing was tuned on these.
GAP = 10**0.6


def pairs(links: int, seed: int, side_m: float = 500) -> LargeTable:
    """The setting of Cui, Shen and Yu."""
    network = d2d.random_pairs(links, SEED + seed, side_m=side_m)
    noise = network.noise_w[network.links[:, 1]]
    signal = network.signal_w(network.links) / noise / GAP
    return LargeTable(signal, np.ones(links), np.zeros((0, links)), network.links, network, noise)


def pair_snr(links: int, seed: int) -> np.ndarray:
    table = pairs(links, seed).among(np.arange(links))
    return table.cross + np.diag(table.signal)


def rayleigh_snr(links: int, seed: int) -> np.ndarray:
    return np.random.default_rng(SEED + seed).exponential(100, (links, links))


def table_of(snr: np.ndarray) -> Table:
    return Table.of(snr.diagonal(), snr)


def exact_value(table: AnyTable, x: np.ndarray) -> float:
    on = np.flatnonzero(x)
    parts = np.array_split(on, 1 + len(on) // 200)
    heard = 1 + np.concatenate([table.block(links, on) @ x[on] for links in parts])
    return float(np.log2(1 + table.signal[on] * x[on] / heard).sum())


def prove(snr: np.ndarray, relative: float = 0.0, absolute: float = 0.0) -> tuple[float, float, bool]:
    shares, bound, proved = optimise(table := table_of(snr), Budget.starting_now(None, None), 0, relative, absolute)
    return table.value(shares), bound, proved


def timed(solver: Callable[[Any], Any], cases: list[Any]) -> tuple[list[Any], list[float]]:
    answers, seconds = [], []
    for case in cases:
        began = time.process_time()
        answers.append(solver(case))
        seconds.append(time.process_time() - began)
    return answers, seconds


def against_mixed_monotonic() -> Rows:
    yield "Rayleigh links", "Instances", "d2dopt (s in all)", "Mixed monotonic (s in all)", "Ratio"
    for links in (8, 14):
        cases = [rayleigh_snr(links, seed) for seed in range(20)]
        ours, our_seconds = timed(partial(prove, absolute=0.01), cases)
        theirs, their_seconds = timed(lambda snr: mixed_monotonic(snr, 0.01), cases)
        for (value, bound, proved), other in zip(ours, theirs, strict=True):
            assert proved
            assert value - 0.01 <= other <= bound
        ours_s, theirs_s = sum(our_seconds), sum(their_seconds)
        yield links, len(cases), f"{ours_s:.3f}", f"{theirs_s:.2f}", f"{theirs_s / ours_s:.0f}"


def public_optima(path: str) -> Rows:
    yield "Links", "Proved, and within 0.01 bit of the published value", "Mean (ms)", "Longest (ms)"
    with np.load(path) as data:
        gains, published = data["gain"], data["value"]
    for links in range(2, 21):
        answers, seconds = timed(partial(prove, absolute=0.01), [100 * gain[:links, :links] for gain in gains])
        agreed = sum(
            proved and known <= bound and value <= known + 0.01
            for (value, bound, proved), known in zip(answers, published[links], strict=True)
        )
        yield links, f"{agreed} of {len(gains)}", f"{1e3 * mean(seconds):.1f}", f"{1e3 * max(seconds):.0f}"


def proofs_in_space() -> Rows:
    yield "Links", "Tolerance", "Proved", "Median (s)", "Longest (s)"
    for links, tolerance, count in ((8, 1e-4, 10), (12, 1e-2, 10), (12, 1e-4, 10), (12, 1e-6, 10), (14, 1e-4, 5)):
        answers, seconds = timed(partial(prove, relative=tolerance), [pair_snr(links, seed) for seed in range(count)])
        proved = sum(proved for *_, proved in answers)
        yield links, f"{tolerance:g}", f"{proved} of {count}", f"{median(seconds):.3f}", f"{max(seconds):.3f}"


def search_against_wmmse() -> Rows:
    yield "Method, 50 links", "Mean share of WMMSE", "Least", "Mean (ms)"
    cases = [pair_snr(50, seed) for seed in range(200)]
    baseline = [table_of(snr).value(plain_wmmse(snr)) for snr in cases]
    for name, method in {
        "WMMSE in NumPy": plain_wmmse,
        "wmmse": lambda snr: wmmse(table_of(snr), Budget()),
        "search": lambda snr: search(table_of(snr), Budget()),
    }.items():
        answers, seconds = timed(method, cases)
        shares = [table_of(snr).value(x) / known for snr, x, known in zip(cases, answers, baseline, strict=True)]
        yield name, f"{mean(shares):.2%}", f"{min(shares):.2%}", f"{1e3 * mean(seconds):.2f}"


def large_networks() -> Rows:
    yield "Links, 200 per km²", "wmmse (s)", "search (s)", "Share of WMMSE", "Bound over value, after 5 s"
    for links in (50, 500, 10_000):
        table: AnyTable = pairs(links, 0, 500 * (links / 50) ** 0.5)
        table = table.among(np.arange(links)) if links <= 1000 else table
        table.heard(np.ones(links))  # Builds the far field.
        (baseline, found), seconds = timed(partial(lambda t, method: method(t, Budget()), table), [wmmse, search])
        shares, bound, _ = optimise(table, Budget.starting_now(5, None), 0, 1e-4)
        gain = exact_value(table, found) / exact_value(table, baseline)
        yield (
            links,
            f"{seconds[0]:.3f}",
            f"{seconds[1]:.3f}",
            f"{gain:.1%}",
            f"{bound / exact_value(table, shares):.2f}",
        )


if __name__ == "__main__":
    tables: dict[str, Callable[[], Rows]] = {
        "peer": against_mixed_monotonic,
        "space": proofs_in_space,
        "search": search_against_wmmse,
        "large": large_networks,
    }
    if sys.argv[1:] and sys.argv[1].endswith(".npz"):
        tables["public"] = partial(public_optima, sys.argv.pop(1))
    mixed_monotonic(rayleigh_snr(2, 0), 0.01)
    optimise(pairs(200, 0), Budget(work_left=0.2), 0, 0.0)
    prove(pair_snr(6, 0))
    print_chosen(tables)
