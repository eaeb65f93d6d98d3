"""The best answer with power control, and a bound: search, then branch and bound, or group by group if it is large."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.large_table import AnyTable
from d2dopt.solvers.sum_rate.power.bounds import group_bound, lone_bound
from d2dopt.solvers.sum_rate.power.search import search
from d2dopt.solvers.sum_rate.power.tree import LEAST_RELATIVE_TOLERANCE, Tree, contributing

MOST_TREE_LINKS = 100


class Answer(NamedTuple):
    """Feasible shares of full power, a bound in weighted bit/s/Hz, and whether it meets the tolerance."""

    shares: np.ndarray
    bound: float
    proved: bool


def optimise(
    table: AnyTable,
    budget: Budget,
    seed: int,
    relative: float,
    absolute: float = 0.0,
    starts: Iterable[np.ndarray] = (),
) -> Answer:
    """Stops once ``bound - value`` is at most `absolute`, or at most `relative` times the value."""
    links, relative = len(contributing(table)), max(relative, LEAST_RELATIVE_TOLERANCE)
    x = search(table, budget.part(0.5), seed, starts, sweeps=1 if links <= 20 else 10)
    found = table.value(x)

    def answer(shares: np.ndarray, bound: float) -> Answer:
        value = found if shares is x else table.value(shares)
        return Answer(shares, max(bound, value), bound - value <= max(absolute, relative * value))

    if (best := answer(x, lone_bound(table))).proved:
        return best
    if links > MOST_TREE_LINKS:
        return answer(x, group_bound(table, budget, relative / 2))
    tree = Tree(table, x, absolute, relative)
    tree.run(budget.part(0.05))
    if not tree.finished:  # A tree that cannot finish has a poor bound.
        best = answer(tree.shares, group_bound(table, budget.part(0.2), relative / 2))
        if not best.proved:
            tree.run(budget)
    return answer(tree.shares, min(best.bound, tree.bound))
