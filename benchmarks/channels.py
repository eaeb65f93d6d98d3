"""Several radio channels. Run ``python -m benchmarks.channels [TABLE ...]`` on an idle machine.

Every time runs from the network to the verified result, after compilation. The table `survey` needs the path of the
6TiSCH simulator's trace ``grenoble.k7.gz`` in the variable GRENOBLE_TRACE.
"""

import os
import time
from collections import defaultdict
from statistics import mean, median

import numpy as np
from ortools.sat.python import cp_model
from scipy.optimize import linear_sum_assignment

import d2dopt as d2d
from benchmarks.tables import Rows, print_chosen

SEED = 91_000  # Of the first instance. Nothing was tuned on these.
SCALE = 10**6


def cp_sat(network: d2d.Network, sinr_db: float, time_limit: float) -> tuple[float, float, float]:
    """The peer: links, bound and seconds of CP-SAT on one worker, for given links without cellular users."""
    began, model, of_device, chosen = time.perf_counter(), cp_model.CpModel(), defaultdict(list), []
    for label in network.radio_channels:
        one = network.on_channel(label)
        room = one.signal_w(one.links) / 10 ** (sinr_db / 10) - one.noise_w[one.links[:, 1]]
        links, room = one.links[room > 0], room[room > 0]
        senders, on = np.unique(links[:, 0]), np.array([model.new_bool_var("") for _ in links])
        sends = np.array([model.new_bool_var("") for _ in senders])
        for sender, sending in zip(senders, sends, strict=True):
            model.add(sum(on[links[:, 0] == sender]) == sending)
        for ends, link, used in zip(links, on, one.received_w(links[:, 1], senders) / room[:, None], strict=True):
            others = ~np.isin(senders, ends)
            loud, faint = others & (used > 1), others & (used <= 1)
            model.add_bool_and([~sending for sending in sends[loud]]).only_enforce_if(link)
            heard = cp_model.LinearExpr.weighted_sum(list(sends[faint]), np.ceil(SCALE * used[faint]).astype(int))
            model.add(heard <= SCALE).only_enforce_if(link)
            for device in ends:
                of_device[device].append(link)
        chosen += list(on)
    for links in of_device.values():
        model.add_at_most_one(links)
    model.maximize(sum(chosen))
    settings = (solver := cp_model.CpSolver()).parameters
    settings.num_workers, settings.max_time_in_seconds, settings.linearization_level = 1, time_limit, 2
    solver.solve(model)
    return solver.objective_value, solver.best_objective_bound, time.perf_counter() - began


def ours(network: d2d.Network, sinr_db: float, time_limit: float) -> tuple[float, float, float]:
    began, result = time.perf_counter(), d2d.solve(d2d.MaxLinks(network, sinr_db), time_limit=time_limit)
    return result.objective, result.bound, time.perf_counter() - began


def one_pair_a_channel(network: d2d.Network, cellular_sinr_db: float) -> float:
    """The peer for underlay: the best matching of pairs to users, each pair at the most power that its user bears."""
    rates = []
    for label in network.radio_channels:
        cell, (senders, receivers) = (one := network.on_channel(label)).cellular, one.links.T
        room_w = cell.signal_w[0] / 10 ** (cellular_sinr_db / 10) - cell.noise_w[0]
        share = np.minimum(1, room_w / (cell.gain[0, senders] * one.power_w[senders]))
        rates.append(np.log2(1 + share * one.signal_w(one.links) / one.background_w[receivers]))
    return np.array(rates)[linear_sum_assignment(rates, maximize=True)].sum()


def side_by_side(name: str, networks: list[d2d.Network], sinr_db: float, time_limit: float) -> tuple[str, ...]:
    ours(networks[0], sinr_db, 1)  # Whatever these networks need is then loaded.
    both = [np.array([run(network, sinr_db, time_limit) for network in networks]).T for run in (ours, cp_sat)]
    cells = [
        f"{links.mean():.1f} links, gap {(bound / links - 1).mean():.1%}, {seconds.mean():.3g} s"
        for links, bound, seconds in both
    ]
    ratios = both[1][2] / both[0][2]
    return name, *cells, f"{both[1][2].sum() / both[0][2].sum():.1f}", f"{median(ratios):.1f}", f"{min(ratios):.1f}"


HEADINGS = "Networks", "d2dopt, mean", "CP-SAT, mean", "Speed-up in all", "Median", "Least"


def survey() -> Rows:
    """Target: 24, 22 and 24 links, proved at ten times the peer's speed."""
    yield HEADINGS
    trace = os.environ.get("GRENOBLE_TRACE")
    for channels, sinr_db in (([11, 12], 10), ([11, 12], 20), ([11, 12, 13], 20)) if trace else ():
        network = d2d.read_site(trace, radio_channel=channels, noise_dbm=-95, missing_dbm=-100).network
        yield side_by_side(f"Channels {channels} at {sinr_db} dB", [network], sinr_db, 30)


def proofs() -> Rows:
    """Target: proved, at ten times the peer's speed."""
    yield HEADINGS
    networks = [d2d.random_pairs(50, SEED + k, radio_channels=3) for k in range(10)]
    yield side_by_side("50 pairs, 3 equal channels", networks, 10, 20)


def gaps() -> Rows:
    """Target: half the peer's gap in the same time."""
    yield HEADINGS[:3]
    for channels in 2, 4:
        networks = [d2d.random_pairs(100, SEED + k, radio_channels=channels) for k in range(2)]
        yield side_by_side(f"100 pairs, {channels} equal channels", networks, 10, 5)[:3]


def underlay() -> Rows:
    """Target: with 20 users on 20 channels of the uplink, and power control, never under the matching."""
    yield "Pairs", "Matching (bit/s/Hz)", "`search`", "Mean gain", "Least gain", "Taken"
    for pairs in 20, 50, 100:
        cell = {"links": pairs, "cellular_users": 20, "radio_channels": 20, "uplink": True, "fading": "rayleigh"}
        networks = [d2d.random_cell(seed=SEED + k, **cell) for k in range(4)]
        results = [d2d.solve(d2d.SumRate(network, power_control=True), "search") for network in networks]
        matched = [one_pair_a_channel(network, 10) for network in networks]
        gains = [result.objective / rate - 1 for result, rate in zip(results, matched, strict=True)]
        rates = f"{mean(matched):.1f}", f"{mean(result.objective for result in results):.1f}"
        seconds = mean(result.runtime for result in results)
        yield str(pairs), *rates, f"{mean(gains):.1%}", f"{min(gains):.1%}", f"{seconds:.2f} s"


if __name__ == "__main__":
    ours(d2d.random_pairs(50, 0, radio_channels=3), 10, 60)
    ours(d2d.random_pairs(100, 0, radio_channels=2), 10, 1), cp_sat(d2d.random_pairs(9, 0, radio_channels=2), 10, 1)
    d2d.solve(d2d.SumRate(d2d.random_cell(links=30, seed=0, radio_channels=9), power_control=True), "search")
    print_chosen({"survey": survey, "proofs": proofs, "gaps": gaps, "underlay": underlay})
