"""Accepting links in a given order while some powers serve them all."""

import numpy as np

from d2dopt.formulations.max_links.power import Coupled, coupled
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.solvers.max_links.power.slot import empty_slot, fill
from d2dopt.solvers.options import Budget

_FEW, _BLOCK, _WINDOW = 96, 384, 1024
_WORK_PER_GAIN = 5e-9


def solving_work(links: int) -> float:
    """What one system of so many links costs."""
    return 6e-11 * links**3 + 2e-8 * links**2


def accept_with_powers(problem: MaxLinks, order: np.ndarray, budget: Budget, kept: int, grace: float) -> np.ndarray:
    """As `accept_in_order`. A block at a time joins, of the links that can bear those accepted so far.

    The first `kept` are known to fit.
    """
    terms, allowed = problem.terms, budget.at_least(grace)
    may_all_fit = not kept and 2 * len(order) <= problem.network.devices
    if may_all_fit and allowed.left == np.inf and coupled(problem, terms.take(order)).fits():
        return order
    accepted, order = order[:kept], order[kept:]
    while len(order):
        active, room, block = terms.take(accepted), max(_BLOCK, len(accepted) // 2), order[:0]
        step = 8 * solving_work(len(accepted) + room // 2)  # With the check of its result.
        powers = None if allowed.left < step and len(accepted) else coupled(problem, active).least_powers()
        while powers is not None and len(order) and len(block) < room and (allowed.left > step or not len(accepted)):
            ahead = terms.take(order[:_WINDOW])
            bears = problem.floors(ahead) + problem.coupling(ahead, active) @ powers <= 1
            allowed.spend(_WORK_PER_GAIN * len(bears) * len(accepted))
            hopeful = np.flatnonzero(bears)[: room - len(block)]
            block = np.concatenate([block, order[hopeful]])
            order = order[hopeful[-1] + 1 if len(block) == room else len(bears) :]
        if len(order) and not len(block):
            budget.give_up()
            break
        both = np.concatenate([accepted, block])
        links = coupled(problem, terms.take(both))
        accepted = both[accept_after(links, np.arange(len(accepted)), np.arange(len(accepted), len(both)))]
        allowed.spend(3 * solving_work(len(both)))
    return accepted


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
