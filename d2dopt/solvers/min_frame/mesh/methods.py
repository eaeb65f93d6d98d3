"""First routes and first fit, and then shortening the frame and raising its bound in turn."""

import math

import numpy as np

from d2dopt import checks
from d2dopt.compiled import clock
from d2dopt.formulations.min_frame.problem import MAX_TOTAL_DEMAND, MinFrame
from d2dopt.formulations.min_frame.transmissions import Transmissions
from d2dopt.solvers.min_frame.mesh.answers import Proposed
from d2dopt.solvers.min_frame.mesh.bounds import Steps, device_bound, interference_bounds
from d2dopt.solvers.min_frame.mesh.placing import Placement
from d2dopt.solvers.min_frame.mesh.routing import Router
from d2dopt.solvers.min_frame.mesh.table import MeshTable, mesh_table
from d2dopt.solvers.min_frame.mesh.verify import in_turn, repaired
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal

# Once the bound can rise no further, the search gives up after this much work without success: for each transmission
# in `search`, and for each pair of them in `auto`.
_PATIENCE = 1e-3
_LEAST_SECONDS = 0.25  # So that even a limit of zero gives a small problem its first fit.


def propose(problem: MinFrame, options: Options, method: str) -> Proposal:
    """The answer of the method ``auto``, ``search`` or ``greedy``."""
    start = None if options.start is None else repaired(problem, options.start, "start")[0].sent
    router, rng, whole = Router(problem), np.random.default_rng(options.seed), options.budget.at_least(_LEAST_SECONDS)
    if not router.flows:
        return Proposal([], 0)
    routes = router.balanced(whole.part(0.25), rng)
    links, hops = router.links_of(routes), np.array(list(map(len, routes))) - 1
    total = checks.whole("the number of hops that all packets make", hops @ router.packets, at_most=MAX_TOTAL_DEMAND)
    bound = 0 if method == "greedy" else device_bound(router, whole.part(0.1))
    layers = (1 + problem.links.two_way) * (len(problem.channels) if problem.hopping else 1)
    verifying = total * (4e-6 + layers * 1.5e-6 + 1e-4 * problem.links.power_control)
    budget = Budget(whole.deadline - min(verifying, 0.2 * max(whole.seconds_left, 0)), whole.work_left, whole)
    try:
        table = mesh_table(problem, budget)
    except TimeoutError:
        return Proposal(Proposed(start or in_turn(router, dict(enumerate(routes)))), bound or None, True)

    def placed(order: np.ndarray) -> Placement:
        placement = Placement(table, router.graph, links, router.packets, options.seed)
        placement.first_fit(order, budget)
        return placement

    began, flow = clock(), np.repeat(np.arange(len(routes)), router.packets)
    placement = placed(np.arange(len(flow)))
    first_fit, rows = None if budget.exhausted else len(placement), placement.rows()
    budget.deadline -= (spared := min(clock() - began + 0.01, 0.15 * max(budget.seconds_left, 0)))
    if bound:
        # The flows take turns, each at its own pace. Which of them should lead depends on the traffic.
        turn = (np.arange(len(flow)) - (np.cumsum(router.packets) - router.packets)[flow]) / router.packets[flow]
        for lead in (hops, -hops):
            if len(placement) > bound and not budget.exhausted:
                placement = min(placed(np.lexsort(((lead + rng.random(len(hops)))[flow], turn))), placement, key=len)
        steps = interference_bounds(router, table, links, bound, budget, options.seed) if method == "auto" else iter(())
        rows, bound = _shorten(placement, steps, bound, total if method == "auto" else 1, options.tol, budget)
    stopped = budget.exhausted
    rows = _polished(table, router, rows, Budget(budget.deadline + spared))
    slot, numbers = np.unique(rows[:, 0], return_inverse=True)[1], np.array(router.numbers)[rows[:, 3]]
    sent = Transmissions(slot, table.links[rows[:, 1]], rows[:, 2], numbers, np.full(len(rows), np.nan))
    best = start if start and start.slot.max() < slot.max() else sent
    return Proposal(Proposed(best, first_fit), bound or None, stopped)


def _polished(table: MeshTable, router: Router, rows: np.ndarray, budget: Budget) -> np.ndarray:
    by_flow = np.split(rows[:, 1], np.flatnonzero(np.diff(rows[:, 3])) + 1)
    routes = [own[: len(own) // packets].tolist() for own, packets in zip(by_flow, router.packets, strict=True)]
    placement = Placement(table, router.graph, routes, router.packets, 0)
    placement.polish(rows, budget)
    return placement.rows()


def _shorten(
    placement: Placement, bounding: Steps, bound: int, patience: float, tol: float, budget: Budget
) -> tuple[np.ndarray, int]:
    """The rows of the shortest frame found, and the best bound."""
    rows, length, stalled, lead = placement.rows(), len(placement), 0.0, 0.0
    while length * (1 - min(tol, 1)) > bound and not budget.exhausted:
        # A search that still succeeds at once goes first, as the frame matters more than its bound.
        if lead > 0 and stalled > 0.01 + 2e-5 * len(rows):
            work, proved = next(bounding, (math.inf, bound))
            lead, bound = lead - work, max(bound, proved)
            budget.spend(work if work < math.inf else 0.0)
            continue
        if lead == -math.inf and stalled > _PATIENCE * patience * len(rows):
            break
        if placement.complete:
            placement.give_up_slot()
        budget.spend(work := placement.search())
        stalled, lead = stalled + work, lead + work
        if placement.complete:
            rows, length, stalled = placement.rows(), len(placement), 0.0
    return rows, bound
