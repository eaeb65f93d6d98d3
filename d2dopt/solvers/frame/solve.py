"""The entry to frames: search and bound in turn, then verify every slot."""

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks, interrupts
from d2dopt.compiled import clock
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.explain import explain
from d2dopt.solvers.frame.bounds import budget_bound, clique_bound
from d2dopt.solvers.frame.filling import first_fit
from d2dopt.solvers.frame.frame import Frame
from d2dopt.solvers.frame.relaxation import Relaxation
from d2dopt.solvers.frame.shorten import Shortest
from d2dopt.solvers.frame.wanted import Wanted, beside_required
from d2dopt.solvers.max_links.verify import decode, find_infeasibility
from d2dopt.solvers.options import Budget
from d2dopt.solvers.result import Status

MAX_LINKS = 10_000
MAX_DEMAND = 1_000_000  # Of all links together.

# Once the bound can rise no further, the search gives up after this much work without success, times the links squared.
_PATIENCE = 1e-3
_BOUNDING_PER_SEARCHING = 5


@interrupts.guarded()
def solve_frame(
    problem: MaxLinks,
    demand: ArrayLike | None = None,
    *,
    time_limit: float | None = None,
    work_limit: float | None = None,
    seed: int = 0,
) -> Frame:
    """The shortest sequence of slots in which each given link is on `demand` times, with a proved lower bound.

    `demand` is a whole number of slots for all links, 1 by default, or one per given link. Each slot meets all of the
    problem's constraints, so its required links are on in every one. Its weights play no part. The limits and the seed
    are those of `solve`.
    """
    began = clock()
    links, slots_needed = _links_and_demand(problem, demand)
    budget, seed = Budget.starting_now(time_limit, work_limit), checks.seed(seed)
    if why := find_infeasibility(problem):
        return Frame(problem, Status.INFEASIBLE, (), None, None, clock() - began, infeasibility=why)

    position = problem.locate(links)
    by_position = np.full(len(problem.candidates), -1)
    by_position[position[position >= 0]] = np.flatnonzero(position >= 0)
    table = beside_required(problem, np.sort(position[(position >= 0) & (slots_needed > 0)]))
    given, always_on = by_position[table.positions], by_position[problem.locate(problem.required_links)]
    wanted, least = Wanted(table, slots_needed[given]), int(slots_needed[always_on].max(initial=0))
    unserved = np.setdiff1d(np.flatnonzero(slots_needed), np.concatenate([given, always_on]))

    baseline = first_fit(table, wanted.demand, np.argsort(given))
    slots, bound, stopped = _shortest(wanted, baseline, max(least, budget_bound(wanted, links[given])), budget, seed)
    schedules = _verified(problem, [table.positions[slot] for slot in slots] + [given[:0]] * (least - len(slots)))
    status = Status.OPTIMAL if len(schedules) <= bound else Status.TIME_LIMIT if stopped else Status.FEASIBLE
    why_unserved = tuple(explain(Schedule(problem, problem.required_links), links[unserved]))
    return Frame(problem, status, schedules, bound, max(len(baseline), least), clock() - began, why_unserved)


def _links_and_demand(problem: MaxLinks, demand: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    if (links := checks.instance("problem", problem, MaxLinks).network.links) is None:
        raise ValueError("a frame needs given links: build the network from pairs, or pass links=")
    slots = checks.non_negative("demand", 1 if demand is None else demand)
    slots = checks.one_each(
        "demand", checks.require("demand", slots, slots % 1 == 0, "whole"), len(links), "given link"
    )
    workable = np.count_nonzero(slots[problem.locate(links) >= 0])
    checks.whole("the number of links in a frame", workable, at_most=MAX_LINKS)
    checks.whole("the total demand", int(slots.sum()), at_most=MAX_DEMAND)
    return links, slots.astype(np.int64)


def _shortest(
    wanted: Wanted, slots: list[np.ndarray], bound: int, budget: Budget, seed: int
) -> tuple[list[np.ndarray], int, bool]:
    """The best slots, the best bound, and whether the budget cut the work short."""
    shortest = Shortest(wanted, slots, seed)
    if len(slots) > bound and not budget.exhausted:
        shortest.complete([])
        bound = max(bound, clique_bound(wanted))
    if len(shortest.slots) <= bound or budget.exhausted:
        return shortest.slots, bound, budget.exhausted
    relaxation = Relaxation(wanted, shortest.slots, bound, seed)
    searching, bounding, lead = shortest.steps(), relaxation.steps(), 0.0  # The search's lead in work done.
    while len(shortest.slots) > relaxation.bound and not budget.exhausted:
        # A search that still succeeds at once goes first: the frame matters more than its bound.
        if lead <= 0 or shortest.stalled < 0.01:
            if lead == -np.inf and shortest.stalled > _PATIENCE * len(wanted.demand) ** 2:
                break
            lead += (work := next(searching))
        elif work := next(bounding, 0.0):
            lead -= work / _BOUNDING_PER_SEARCHING
        else:
            lead = -np.inf
            shortest.complete(relaxation.whole_slots)
        budget.spend(work)
    return shortest.slots, relaxation.bound, budget.exhausted


def _verified(problem: MaxLinks, slots: list[np.ndarray]) -> tuple[Schedule, ...]:
    """Each slot of candidates' positions, checked once however often it repeats.

    A link that the check drops, as rounding at a threshold might make it, gets a slot of its own.
    """
    checked: dict[bytes, list[Schedule]] = {}
    for slot in slots:
        if slot.tobytes() not in checked:
            kept = decode(problem, problem.candidates[slot], "a slot")[0]
            alone = [decode(problem, problem.candidates[[link]], "a slot")[0] for link in np.setdiff1d(slot, kept)]
            checked[slot.tobytes()] = [Schedule(problem, problem.candidates[chosen]) for chosen in (kept, *alone)]
    return tuple(schedule for slot in slots for schedule in checked[slot.tobytes()])
