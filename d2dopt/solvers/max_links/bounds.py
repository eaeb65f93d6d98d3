"""Bounds that need no table of the whole problem.

The regional bound charges each link for its cellular shares, at any prices, and refunds all headroom. That can only
raise the optimum, and so can ignoring the interference between regions. What is left is a sum of small problems.
"""

import math

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.radio.spread import devices_of
from d2dopt.solvers.max_links.dominance import undominated
from d2dopt.solvers.max_links.incumbent import Incumbent
from d2dopt.solvers.max_links.portfolio import prove
from d2dopt.solvers.max_links.table import WORK_PER_ENTRY, best_by_sender, make_table, without_replaceable
from d2dopt.solvers.options import Budget

_MOST_PRESOLVE_ENTRIES = 6_000_000
_MOST_LINKS = 1_500


def device_bound(problem: MaxLinks) -> float:
    """Each link takes two devices, and each device earns at most half of its heaviest link."""
    if problem.narrowed:  # The other links are unknown, and may be the heaviest.
        return getattr(problem.network, "whole", problem.network).devices // 2 * float(problem.link_weights.max())
    top_weight = np.zeros(problem.network.devices)
    for ends in devices_of(problem.network, problem.terms.links).T:
        np.maximum.at(top_weight, ends, problem.terms.weight)
    return float(top_weight.sum()) / 2


def regional_bound(problem: MaxLinks, price: np.ndarray, budget: Budget, seed: int) -> float:
    terms, senders = problem.terms, problem.terms.links[:, 0]
    profit = terms.weight - (price @ problem.cellular_share)[senders] * (
        problem.floors(terms) if problem.power_control else 1
    )
    gaining = np.flatnonzero(profit > 0)
    gaining = gaining[np.argsort(senders[gaining], kind="stable")]
    best_of_sender = best_by_sender(problem, gaining, profit[gaining])
    links_of_sender = np.bincount(senders[gaining], minlength=len(best_of_sender))
    first_link = np.cumsum(links_of_sender) - links_of_sender

    waiting = [np.flatnonzero(best_of_sender)]
    senders_left, total = len(waiting[0]), float(price.sum())
    # A region's root costs about the square of its size, so a smaller budget means smaller regions.
    most_senders = min(500.0, max(30.0, 4e5 * budget.left / (senders_left + 1)))
    while waiting:
        region = waiting.pop()
        bound, counts = float(best_of_sender[region].sum()), links_of_sender[region]
        if len(region) > 1 and not budget.exhausted:
            if len(region) > most_senders or counts.sum() * len(region) > _MOST_PRESOLVE_ENTRIES:
                waiting += _halves(problem, region)
                continue
            positions = gaining[
                np.repeat(first_link[region] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
            ]
            budget.spend(WORK_PER_ENTRY * len(positions) * len(region))
            if not problem.power_control:
                positions = positions[undominated(problem, positions, profit[positions])]
            if len(positions) > _MOST_LINKS:
                waiting += _halves(problem, region)
                continue
            share = budget.part(len(region) / senders_left)
            bound = min(bound, _bound_alone(problem, positions, profit[positions], share, seed))
        total, senders_left = total + bound, senders_left - len(region)
    return total * (1 + 1e-12) if price.any() else total


def _bound_alone(problem: MaxLinks, positions: np.ndarray, profit: np.ndarray, budget: Budget, seed: int) -> float:
    table = make_table(problem, positions)
    table = table._replace(weight=profit, cellular=table.cellular[:0], required=table.required[:0])
    if table.coupled is not None:
        table = table._replace(coupled=table.coupled._replace(cellular=table.cellular))
        table = without_replaceable(table, np.zeros(len(positions), dtype=bool))
    incumbent = Incumbent(table, table.required, tol=0.0)
    prove(incumbent, budget if budget.left < math.inf else Budget(work_left=1.0), seed, threads=1)
    return incumbent.bound


def _halves(problem: MaxLinks, region: np.ndarray) -> list[np.ndarray]:
    """Split across the longer side, or by device number where there are no positions."""
    if (xy := problem.network.xy) is not None:
        region = region[np.argsort(xy[region, np.ptp(xy[region], axis=0).argmax()], kind="stable")]
    return [np.sort(half) for half in np.array_split(region, 2)]
