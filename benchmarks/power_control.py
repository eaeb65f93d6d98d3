"""MaxLinks with power control. Run ``python -m benchmarks.power_control [TABLE ...]`` on an idle machine.

Every time runs from the network to the verified result, after compilation.
"""

import time
from statistics import median

import numpy as np
from scipy import optimize, sparse

import d2dopt as d2d
from benchmarks.tables import Rows, print_chosen

SEED = 90_000  # Of the first instance. Nothing was tuned on these.


def highs_with_powers(network: d2d.Network, time_limit: float) -> tuple[int, float, float]:
    """The peer: links, bound and seconds of HiGHS on the big-M model in binaries and powers, with pair conflicts.

    It is sound only where noise keeps all powers within a few decades, as in a cell. Thresholds are 10 dB.
    """
    began, everyone = time.perf_counter(), np.arange(network.devices)
    heard, cell = network.received_w(everyone, everyone), network.cellular
    np.fill_diagonal(heard, 1e-300)
    loud = cell.gain[0] * network.power_w / (cell.signal_w[0] / 10 - cell.noise_w[0])
    need = 10 * network.background_w[:, None] / heard
    receiver, sender = np.nonzero(need * np.maximum(loud, 1) <= 1)
    count, need, ends = len(sender), need[receiver, sender], np.column_stack([sender, receiver])
    if not count:
        return 0, 0.0, time.perf_counter() - began
    cross = 10 * heard[np.ix_(receiver, sender)] / heard[receiver, sender][:, None]
    apart = need[:, None] + cross * need + cross * cross.T > 1
    apart |= apart.T | (ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(2, 3))
    cross[apart] = 0.0
    one, (first, second) = sparse.eye_array(count, format="csr"), np.nonzero(np.triu(apart, 1))
    big_m, scale = need + cross.sum(axis=1), sparse.diags_array(1 / need)
    blocks = [  # On the binaries, on the powers, and the upper limit.
        (sparse.diags_array(big_m / need), scale @ (sparse.csr_array(cross) - one), big_m / need - 1),
        (-one, one, np.zeros(count)),
        (sparse.diags_array(need), -one, np.zeros(count)),
        (None, sparse.csr_array(loud[None, sender]), np.ones(1)),
        (one[first] + one[second], None, np.ones(len(first))),
    ]
    matrix, limits = sparse.block_array([block[:2] for block in blocks]), np.concatenate([block[2] for block in blocks])
    binary = np.repeat([1, 0], count)
    rows, options = (matrix, -np.inf, limits), {"time_limit": time_limit}
    found = optimize.milp(-binary, integrality=binary, bounds=(0, 1), constraints=rows, options=options)
    return round(-(found.fun or 0)), -(found.mip_dual_bound or -np.inf), time.perf_counter() - began


def ours(network: d2d.Network, time_limit: float, power_control: bool = True) -> tuple[d2d.Result, float]:
    began = time.perf_counter()
    result = d2d.solve(d2d.MaxLinks(network, power_control=power_control), time_limit=time_limit)
    return result, time.perf_counter() - began


def peer() -> Rows:
    """Target: 10x."""
    yield "Devices", "Instances", "d2dopt, mean", "HiGHS, mean", "Ratio of means", "Median ratio"
    fast, slow = [], []
    for seed in range(SEED, SEED + 40):
        result, seconds = ours(d2d.random_cell(100, seed), 60)
        links, _, peer_seconds = highs_with_powers(d2d.random_cell(100, seed), 60)
        assert (result.status, result.objective) == ("optimal", links)
        fast.append(seconds)
        slow.append(peer_seconds)
    means = (f"{1e3 * np.mean(seconds):.1f} ms" for seconds in (fast, slow))
    yield 100, len(fast), *means, f"{sum(slow) / sum(fast):.0f}x", f"{median(np.divide(slow, fast)):.0f}x"


def proofs() -> Rows:
    """Target: 200 devices and 50 pairs within 8 s."""
    yield "Network", "Proved in 8 s", "Median", "Longest", "Links", "At full power"
    for name, draw, size, count in [
        ("devices", d2d.random_cell, 200, 40),
        ("pairs", d2d.random_pairs, 50, 40),
        ("pairs", d2d.random_pairs, 100, 4),
    ]:
        networks = [draw(size, SEED + k) for k in range(count)]
        results, seconds = zip(*(ours(network, 8) for network in networks), strict=True)
        fixed = [ours(network, 8, power_control=False)[0] for network in networks]
        proved = f"{sum(result.status == 'optimal' for result in results)} of {count}"
        links = (f"{np.mean([result.objective for result in each]):.1f}" for each in (results, fixed))
        yield f"{size} {name}", proved, f"{median(seconds):.3f} s", f"{max(seconds):.2f} s", *links


def large() -> Rows:
    """Target: within the limit, with a bound, and no fewer links than at full power."""
    yield "Devices", "Limit", "Taken", "Links", "Bound", "At full power"
    for devices, limit in (500, 2), (2_000, 1), (2_000, 10):
        network = d2d.random_cell(devices, SEED)
        (result, seconds), (fixed, _) = ours(network, limit), ours(network, limit, power_control=False)
        figures = (f"{figure:.0f}" for figure in (result.objective, result.bound, fixed.objective))
        yield f"{devices:,}", f"{limit} s", f"{seconds:.2f} s", *figures


if __name__ == "__main__":
    for warm_up in (d2d.random_cell(100, 0), d2d.random_cell(200, 0), d2d.random_cell(1_000, 0)):
        ours(warm_up, 0.5), ours(warm_up, 0.5, power_control=False)
    highs_with_powers(d2d.random_cell(60, 0), 1)
    print_chosen({"peer": peer, "proofs": proofs, "large": large})
