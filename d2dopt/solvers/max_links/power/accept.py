"""Accepting links in a given order while some powers serve them all."""

import numpy as np

from d2dopt.formulations.max_links.power import Coupled, coupled, least_solution
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.max_links.power.slot import empty_slot, fill
from d2dopt.solvers.options import Budget

_FEW, _BLOCK, _WINDOW = 96, 384, 1024
_WORK_PER_GAIN = 5e-9


def solving_work(links: int) -> float:
    """What one system of so many links costs."""
    return 6e-11 * links**3 + 2e-8 * links**2


def accept_with_powers(problem: MaxLinks, order: np.ndarray, budget: Budget, kept: int, grace: float) -> np.ndarray:
    """As `accept_in_order`. A block at a time joins, of the links that can bear those accepted so far."""
    terms, accepted, allowed = problem.terms, order[:0], budget.at_least(grace)
    first = max(kept, _BLOCK)
    block, order = order[:first], order[first:]
    while True:
        both = np.concatenate([accepted, block])
        links = coupled(problem, terms.take(both))
        taken = accept_after(links, np.arange(len(accepted)), np.arange(len(accepted), len(both)))
        accepted, block = both[taken], order[:0]
        allowed.spend(2 * solving_work(len(both)))
        if not len(order) or (powers := least_solution(links.take(taken).coupling, links.floor[taken, None])) is None:
            return accepted
        active, room = terms.take(accepted), max(_BLOCK, len(accepted) // 2)
        while len(order) and len(block) < room:
            if allowed.left < 12 * solving_work(len(accepted) + room // 2):
                budget.give_up()
                return accepted
            ahead = terms.take(order[:_WINDOW])
            bears = problem.floors(ahead) + problem.coupling(ahead, active) @ powers[:, 0] <= 1
            allowed.spend(_WORK_PER_GAIN * len(bears) * len(accepted))
            hopeful = np.flatnonzero(bears)[: room - len(block)]
            block = np.concatenate([block, order[hopeful]])
            order = order[hopeful[-1] + 1 if len(block) == room else len(bears) :]


def accept_after(links: Coupled, on: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The links `on`, which fit, and those `offered` that then do. Halving leaves the work to matrix products."""
    if len(on):
        rest, left = links.beside(on, offered) or (links, on[:0])
        return np.concatenate([on, left[accept_after(rest, on[:0], np.arange(len(left)))]])
    if len(offered) > _FEW:
        first, second = np.array_split(offered, 2)
        return accept_after(links, first[accept_after(links.take(first), on, np.arange(len(first)))], second)
    fill(links, slot := empty_slot(len(offered)), offered)
    return slot.members[: slot.count[0]]
