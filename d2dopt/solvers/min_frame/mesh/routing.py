"""Which flows have a route, and first routes that share the relaying out among the devices."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from scipy.sparse import csgraph, csr_array

from d2dopt.formulations.links import LinkIndex
from d2dopt.formulations.min_frame.flows import Flow
from d2dopt.formulations.min_frame.problem import MinFrame
from d2dopt.solvers.options import Budget

_BATCHES = 24
_CROWDING = 4.0  # The hops that a route would add to avoid the busiest device.
_WORK_PER_LINK = 1.5e-6  # Of one pass of networkx over the graph.


class Graph(NamedTuple):
    """The usable links, which are sorted by sender, as the kernels walk them."""

    first_out: np.ndarray  # The links of a device run from its entry to the next.
    target: np.ndarray  # Each flow's row in `distance`, or -1 if its route is given.
    distance: np.ndarray  # [target, device]: in hops, or -1 where there is no route.


class Router:
    """`flows` are those that have packets and a route. `numbers` and `unserved` are positions in the problem's."""

    def __init__(self, problem: MinFrame) -> None:
        self.problem, self.links, traffic = problem, problem.usable[0], problem.traffic
        self.index, self.devices = LinkIndex(self.links), problem.network.devices
        first_out = self.links[:, 0].searchsorted(np.arange(self.devices + 1))
        self.targets = np.unique([flow.destination for flow in traffic if flow.packets and not flow.route]).astype(int)
        distance = csgraph.dijkstra(self.reversed(np.ones(len(self.links))), indices=self.targets, unweighted=True)
        distance = np.where(np.isfinite(distance), distance, -1).astype(np.int32)
        row = {target: at for at, target in enumerate(self.targets.tolist())}
        self.numbers, self.unserved = list[int](), list[int]()
        for number, (flow, hops) in enumerate(
            zip(traffic, self.links_of([flow.route or () for flow in traffic]), strict=True)
        ):
            if flow.packets:
                served = min(hops) >= 0 if hops else distance[row[flow.destination], flow.source] > 0
                (self.numbers if served else self.unserved).append(number)
        self.flows = [traffic[number] for number in self.numbers]
        self.packets = np.array([flow.packets for flow in self.flows], np.int64)
        target = np.array([-1 if flow.route else row[flow.destination] for flow in self.flows], np.int64)
        self.graph = Graph(first_out, target, distance)

    def reversed(self, cost: np.ndarray) -> csr_array:
        """The links from receiver to sender, so that one search finds every device's way to a destination."""
        senders, receivers = self.links.T.astype(np.int32)
        return csr_array((cost, (receivers, senders)), shape=(self.devices, self.devices))

    def links_of(self, routes: list[tuple[int, ...]]) -> list[list[int]]:
        """The numbers of each route's links, with -1 for one that does not work."""
        hops = np.array([hop for route in routes for hop in pairwise(route)], np.int64).reshape(-1, 2)
        found, ends = self.index.find(hops).tolist(), np.cumsum([0, *(max(len(route) - 1, 0) for route in routes)])
        return [found[first:end] for first, end in pairwise(ends.tolist())]

    @cached_property
    def backward(self) -> "nx.DiGraph[int]":
        """The links from receiver to sender. Each costs a hop, and a little more the fewer channels it works on."""
        graph: nx.DiGraph[int] = nx.DiGraph()
        cost = 1.1 - 0.1 * self.problem.usable[1].mean(axis=1)
        graph.add_weighted_edges_from(zip(*self.links.T.tolist()[::-1], cost.tolist(), strict=True))
        return graph

    def affords_networkx(self, budget: Budget) -> bool:
        """Whether `budget` pays for a pass over the graph, and if so take that from it."""
        work = _WORK_PER_LINK * len(self.links)
        if affordable := budget.left > work * (1 if "backward" in vars(self) else 3):
            budget.spend(work)
        return affordable

    def shortest(self, at: int, load: list[float]) -> tuple[int, ...]:
        """The given route of a flow, or one of the fewest hops that steps to the least loaded device each time."""
        if given := self.flows[at].route:
            return given
        (first_out, target, distances), route = self.graph, [self.flows[at].source]
        while (distance := distances[target[at]])[route[-1]]:
            onward = self.links[first_out[route[-1]] : first_out[route[-1] + 1], 1]
            route.append(min(onward[distance[onward] == distance[route[-1]] - 1].tolist(), key=load.__getitem__))
        return tuple(route)

    def balanced(self, budget: Budget, rng: np.random.Generator) -> list[tuple[int, ...]]:
        """Each flow's route. They are routed in batches, the nearest first, around the devices that are busy by then.

        A device that relays a packet is busy for two slots. So a gateway's branches end up with about equal loads.
        """
        routes, load = [flow.route or () for flow in self.flows], rng.random(self.devices).tolist()
        for flow in self.flows:
            _add_load(load, flow, flow.route or (flow.source, flow.destination))
        free = np.flatnonzero(self.graph.target >= 0)
        hops = self.graph.distance[self.graph.target[free], [self.flows[at].source for at in free]]
        order = free[np.lexsort((rng.random(len(free)), hops, -self.packets[free]))].tolist()
        size = math.ceil(len(order) / _BATCHES) or 1
        for first in range(0, len(order), size):
            bound_for = defaultdict(list)
            for at in order[first : first + size]:
                bound_for[self.flows[at].destination].append(at)
            for destination, batch in bound_for.items():
                paths = self._cheapest(destination, batch, load) if self.affords_networkx(budget) else {}
                for at in batch:
                    flow = self.flows[at]
                    routes[at] = tuple(paths[flow.source][::-1]) if paths else self.shortest(at, load)
                    _add_load(load, flow, routes[at], ends=False)
        return routes

    def _cheapest(self, destination: int, batch: list[int], load: list[float]) -> dict[int, list[int]]:
        after = np.array(load) + 2 * self.packets[batch].max()
        toll = (_CROWDING * (after / max(load)) ** 4).tolist()

        def cost(receiver: int, _: int, link: dict[str, float]) -> float:
            return float(link["weight"] + toll[receiver] * (receiver != destination))

        if len(batch) > 1:
            return dict(nx.single_source_dijkstra_path(self.backward, destination, weight=cost))
        source = self.flows[batch[0]].source
        return {source: nx.bidirectional_dijkstra(self.backward, destination, source, weight=cost)[1]}


def _add_load(load: list[float], flow: Flow, route: tuple[int, ...], ends: bool = True) -> None:
    for device in route:
        load[device] += flow.packets * (ends if device in (flow.source, flow.destination) else 2)
