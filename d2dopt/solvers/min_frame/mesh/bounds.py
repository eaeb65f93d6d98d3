"""Lower bounds that hold for every choice of the routes that were not given."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np
from scipy.sparse import csgraph, csr_array, vstack

from d2dopt.formulations.max_links.problem import CONFLICT
from d2dopt.solvers.highs import in_own_thread
from d2dopt.solvers.max_links.table import Table
from d2dopt.solvers.min_frame.backlog import Backlog
from d2dopt.solvers.min_frame.bounds import at_least, cellular_bound, clique_bound
from d2dopt.solvers.min_frame.column_generation import ColumnGeneration
from d2dopt.solvers.min_frame.filling import fill, first_fit
from d2dopt.solvers.min_frame.mesh.routing import Router
from d2dopt.solvers.min_frame.mesh.table import MeshTable, relaxed_shares
from d2dopt.solvers.options import Budget

_MOST_LINKS, _MOST_ROUTINGS, _CLIQUES_PER_ROUND = 1_500, 150, 12
_LEAST_COST = 1e-15  # A sparse graph has no room for a link that costs nothing.

Steps = Iterator[tuple[float, int]]  # The work of each short step, and a bound.


def device_bound(router: Router, budget: Budget) -> int:
    """A device that every route of a flow passes must spend a slot on each packet that it receives or sends.

    It cannot begin before a packet can have reached it, and its last packet must still travel on. For a gateway with
    ``N`` devices, of which ``n`` can reach it only through one neighbour, this is at least ``max(2 n - 1, N)``.
    """
    dominators, bound, jobs = {}, 0, defaultdict(list)
    for destination, _ in Counter(flow.destination for flow in router.flows if not flow.route).most_common():
        if router.affords_networkx(budget):
            dominators[destination] = nx.immediate_dominators(router.backward, destination)
    for (source, destination, packets, route), target in zip(router.flows, router.graph.target.tolist(), strict=True):
        passed = list(route or [source])
        while passed[-1] != destination:
            passed.append(dominators[destination][passed[-1]] if destination in dominators else destination)
        left = range(len(passed) - 1, -1, -1) if route else router.graph.distance[target, passed].tolist()
        bound = max(bound, left[0] + (packets - 1) * min(left[0], 2))
        for device, hops in zip(passed, left, strict=True):
            jobs[device].append((max(left[0] - hops - 1, 0), packets * (1 + (0 < hops < left[0])), max(hops - 1, 0)))
    for own in jobs.values():
        for forward in (own, [job[::-1] for job in own]):
            busy, least_after = 0, router.devices
            for before, slots, after in sorted(forward, reverse=True):
                busy, least_after = busy + slots, min(least_after, after)
                bound = max(bound, before + busy + least_after)
    return bound


def interference_bounds(
    router: Router, table: MeshTable, routes: list[list[int]], bound: int, budget: Budget, seed: int
) -> Steps:
    """Bounds from the links at the devices that `routes` keep busiest. All lanes are relaxed to one kind.

    A frame of ``T`` slots in ``K`` lanes is then a frame of ``K T`` slots in one, which the plain bounds apply to.
    """
    lanes, given = len(table.layers), router.graph.target < 0
    load, demand = (_link_loads(router, routes, packets) for packets in (router.packets, router.packets * given))
    busy = np.bincount(table.links.ravel(), load.repeat(2))[table.links].sum(axis=1)
    links = np.argsort(-busy, kind="stable")[:_MOST_LINKS]
    alike = lanes == 1 or router.problem.hopping
    affectance_t = np.empty((len(links), len(links)))
    for place, link in enumerate(links.tolist()):
        affectance_t[place] = relaxed_shares(table, link, links, 1 if alike else lanes, not given.all())
        yield 3e-6 + 1e-8 * len(links) * table.layers.shape[1] * (lanes if given.all() and not alike else 1), bound
    cellular = table.cellular[table.speaker[:, links][table.way], table.channel[:, None]].transpose(0, 2, 1)
    cellular = (cellular * (table.floor[links].T[:, None] if table.with_powers else 1)).reshape(-1, len(links))
    relaxed = Table(
        links, np.ones(len(links)), affectance_t, np.ascontiguousarray(cellular[: len(cellular) * alike]), links[:0]
    )
    if not given.all():
        yield from _priced_routes(router, relaxed, lanes, load, demand, bound)
        return
    backlog = Backlog(relaxed, demand[links].astype(np.int64))
    if (order := backlog.crowded_first(np.ones(len(links)), budget)) is None:
        return
    single = max(bound * lanes, cellular_bound(backlog), clique_bound(backlog, order, budget))
    yield 2e-8 * len(links) ** 2, -(-single // lanes)
    columns = ColumnGeneration(backlog, order, single, budget, seed)
    for work in columns.steps([slot for slot, _ in first_fit(relaxed, np.ones(len(links), np.int64), order, budget)]):
        yield work, -(-columns.bound // lanes)
    yield 0.0, -(-columns.bound // lanes)


def _link_loads(router: Router, routes: list[list[int]], packets: np.ndarray) -> np.ndarray:
    return np.bincount(list(chain.from_iterable(routes)), packets.repeat(list(map(len, routes))), len(router.links))


def _priced_routes(
    router: Router, relaxed: Table, lanes: int, load: np.ndarray, fixed: np.ndarray, bound: int
) -> Steps:
    """Each row limits a slot: a device's links to one, and links that conflict in pairs to one a lane.

    Give the rows any prices that add up to 1. A slot is then worth at most 1, and a packet costs at least its cheapest
    route. A linear program only suggests the prices: those under which the routings seen so far cost the most.
    """
    from scipy.optimize import linprog

    count, among, seen = len(router.links), relaxed.positions, set[frozenset[int]]()
    opposite = relaxed._replace(
        affectance_t=np.where(relaxed.affectance_t > 1, 0.0, CONFLICT), cellular=relaxed.cellular[:0]
    )
    rows = csr_array((np.ones(2 * count), (router.links.ravel(), np.arange(count).repeat(2))), (router.devices, count))
    loads, best, best_cost = [load], 0.0, np.zeros(count)
    for turn in range(_MOST_ROUTINGS):
        order = np.argsort(-load[among], kind="stable")
        starts = np.roll(order[: np.count_nonzero(load[among])], -turn * _CLIQUES_PER_ROUND)[:_CLIQUES_PER_ROUND]
        cliques = {frozenset(among[fill(opposite, np.append(first, order))].tolist()) for first in starts} - seen
        for clique in (cliques := {one for one in cliques if load[list(one)].sum() > lanes * (bound - 1)}):
            rows = vstack(
                [rows, csr_array((np.full(len(clique), 1 / lanes), list(clique), [0, len(clique)]), (1, count))]
            )
        seen |= cliques
        used = np.column_stack([rows @ one for one in loads])
        tight = np.flatnonzero((used >= np.minimum(bound, used.max(axis=0))).any(axis=1))
        game: Any = in_own_thread(partial(linprog, np.ones(len(tight)), -used[tight].T, -np.ones(len(loads))))
        if not game.success:
            return
        price, mix = np.maximum(game.x, 0), -game.ineqlin.marginals
        all_tried = not cliques and turn * _CLIQUES_PER_ROUND > 2 * np.count_nonzero(load[among])
        if all_tried and at_least(1 / game.fun - 1e-6) <= bound:
            return
        cost = csr_array(rows)[tight].T @ (price / price.sum())
        cost = (cost + best_cost) / 2 if turn % 2 else cost  # The program's own prices swing widely.
        new = fixed + _cheapest_loads(router, cost + _LEAST_COST)
        if (worth := float(cost @ new)) > best:
            best, best_cost = worth, cost
        load, bound = np.column_stack(loads) @ (mix / mix.sum()), max(bound, at_least(best * (1 - 1e-9)))
        loads.append(new)
        yield 3e-3 + 2e-6 * used[tight].size + count * (1e-7 * len(router.targets) + 2e-8 * len(loads)), bound


def _cheapest_loads(router: Router, cost: np.ndarray) -> np.ndarray:
    """The packets on each link when each flow whose route is free takes its cheapest."""
    onward = csgraph.dijkstra(router.reversed(cost), indices=router.targets, return_predecessors=True)[1]
    load, target = np.zeros(len(cost)), router.graph.target
    flows = np.flatnonzero(target >= 0)
    at = np.array([router.flows[flow].source for flow in flows])
    while len(flows):
        ahead = onward[target[flows], at]
        np.add.at(load, router.index.find(np.column_stack([at, ahead])), router.packets[flows])
        travelling = ahead != router.targets[target[flows]]
        flows, at = flows[travelling], ahead[travelling].astype(np.int64)
    return load
