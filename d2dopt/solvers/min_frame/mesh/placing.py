"""Placing packets in the grid hop by hop: first fit, and a local search that makes do with one slot fewer.

The packets of an emptied slot wait. Each move finds for one of them the path through slots and devices that ejects the
least priority, along its route or some random detours. Its priority grows while it waits, so the hard ones settle.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inlined_kernel, inner_kernel, kernel, next_random
from d2dopt.solvers.min_frame.mesh.grid import Grid, cheapest_lane, empty_grid, plan, switch
from d2dopt.solvers.min_frame.mesh.routing import Graph
from d2dopt.solvers.min_frame.mesh.table import MeshTable, share_device
from d2dopt.solvers.options import Budget

_NO_EJECTION = 0.5  # Under every priority.
_ENTITLEMENT, _HOP, _NOISE = 1.3, 0.3, 0.1  # In the priority of the packet that is placed.
_FADE, _MOVES_PER_FADE = 0.1, 2_000
_DETOURS, _EXTRA_HOPS = 4, 4
_WORK_PER_OPERATION, _OPERATIONS_PER_SLICE = 4e-9, 1_500_000


class _Packets(NamedTuple):
    flow: np.ndarray
    first: np.ndarray  # The number of each packet's first transmission. Those of its later hops follow.
    route: np.ndarray  # [flow, hop]: its link.
    hops: np.ndarray  # Of each flow's route.
    room: np.ndarray  # For so many hops.
    siblings: np.ndarray  # The packets of a flow run from its entry to the next.
    placed: np.ndarray  # How many of them are in the grid.
    waiting: np.ndarray
    totals: np.ndarray  # Of slots, of waiting packets, and of moves made.
    random: np.ndarray


class _Paths(NamedTuple):
    """Room for one move's search."""

    links: np.ndarray  # That the packet may use.
    left: np.ndarray  # The hops that remain after each.
    offer: np.ndarray  # The cost of arriving over each in the present slot.
    cost: np.ndarray  # Of the best arrival at each device so far.
    arrival: np.ndarray  # Its row in `steps`.
    steps: np.ndarray  # Rows of (link, slot, the row before).


class Placement:
    """Works in slices, so that the caller keeps control of time and of Ctrl-C. `routes` are lists of link numbers."""

    def __init__(self, table: MeshTable, graph: Graph, routes: list[list[int]], packets: np.ndarray, seed: int) -> None:
        self.table, self._graph, self._rng = table, graph, np.random.default_rng(seed)
        hops, flow = np.array(list(map(len, routes))), np.repeat(np.arange(len(routes)), packets)
        room = hops + _EXTRA_HOPS * (graph.target >= 0)
        route = np.full((len(routes), room.max()), -1)
        route[np.arange(room.max()) < hops[:, None]] = list(chain.from_iterable(routes))
        self._packets = _Packets(
            flow, np.cumsum(room[flow]) - room[flow], route, hops, room, np.append(0, np.cumsum(packets)),
            np.zeros(len(routes), np.int64), np.zeros(len(flow), np.int64), np.zeros(3, np.int64),
            np.array([seed], np.uint64),
        )  # fmt: skip
        self._grid = empty_grid(table, np.repeat(np.arange(len(flow)), room[flow]), len(flow), int(hops @ packets))
        most, devices = int(room.max()) * (1 + _DETOURS), len(graph.first_out)
        self._paths = _Paths(
            np.zeros(most, np.int64), np.zeros(most, np.int64), np.zeros(most), np.zeros(devices),
            np.zeros(devices, np.int64), np.zeros((50 * most + 1000, 3), np.int64),
        )  # fmt: skip

    def __len__(self) -> int:
        return int(self._packets.totals[0])

    @property
    def complete(self) -> bool:
        return not self._packets.totals[1]

    def rows(self) -> np.ndarray:
        """The slot, link, lane and flow of each transmission."""
        grid, on = self._grid, np.flatnonzero(self._grid.link >= 0)
        return np.column_stack([grid.slot[on], grid.link[on], grid.lane[on], self._packets.flow[grid.packet[on]]])

    def first_fit(self, order: np.ndarray, budget: Budget) -> None:
        """Each packet of `order` takes the first slots that it fits in. Once `budget` is spent, only the last few."""
        while len(order):
            order = order[_first_fit(self.table, self._grid, self._packets, order, budget.exhausted) :]
            budget.spend(self._work())

    def give_up_slot(self) -> None:
        """Close the emptiest of some slots, whose packets then wait."""
        grid, slots = self._grid, len(self)
        slot = int((np.bincount(grid.slot[grid.link >= 0], minlength=slots) + 2 * self._rng.random(slots)).argmin())
        _lift_all(self.table, grid, self._packets, grid.packet[(grid.slot == slot) & (grid.link >= 0)])
        grid.head[slot : slots - 1] = grid.head[slot + 1 : slots]
        grid.slot[grid.slot > slot] -= 1
        self._packets.totals[0] -= 1
        grid.counts[2] += 10_000 + 3 * len(grid.slot)

    def search(self) -> float:
        """One slice of moves, or fewer if no packet waits any more. Returns the work done."""
        _search(self.table, self._grid, self._packets, self._graph, self._paths)
        return self._work()

    def polish(self, rows: np.ndarray, budget: Budget) -> None:
        """Fill an empty grid with `rows` of its routes, and move each hop but a packet's last as late as it can go.

        Packets then wait at their sources, and do not pile up at the relays. Last, idle lanes are put to use.
        """
        _load(self.table, grid := self._grid, self._packets, rows)
        order = np.flatnonzero((grid.link[:-1] >= 0) & (grid.link[1:] >= 0) & (np.diff(grid.packet) == 0))
        order = order[np.argsort(-grid.slot[order], kind="stable")]
        while len(order) and budget.seconds_left > 0:
            order = order[_postpone(self.table, grid, order) :]
            self._work()
        if budget.seconds_left > 0 and not self.table.with_powers:
            _spread(self.table, grid, np.argsort(-grid.load.max(axis=1), kind="stable"))

    def _work(self) -> float:
        slowdown = min(1 + len(self._grid.link) / 8_000, 2.5)  # Large grids do not fit in cache.
        work, self._grid.counts[2] = 2e-5 + slowdown * _WORK_PER_OPERATION * self._grid.counts[2], 0
        return float(work)


@inlined_kernel
def _draw(packets: _Packets) -> float:
    packets.random[0] = next_random(packets.random[0])
    return float(np.int64(packets.random[0] >> np.uint64(11))) / 2.0**53


@inner_kernel
def _enter(table: MeshTable, grid: Grid, own: int, link: int, slot: int, lane: int) -> None:
    grid.link[own], grid.slot[own], grid.lane[own] = link, slot, lane
    switch(table, grid, own, 1.0)


@kernel
def _first_fit(table: MeshTable, grid: Grid, packets: _Packets, order: np.ndarray, hurried: bool) -> int:
    """Returns how many packets it placed."""
    for done, packet in enumerate(order):
        if grid.counts[2] > _OPERATIONS_PER_SLICE:
            return done
        flow = packets.flow[packet]
        slot = max(packets.totals[0] - packets.hops[flow], -1) if hurried else -1
        for hop in range(packets.hops[flow]):
            if packet > packets.siblings[flow]:  # What was closed to the flow's last packet still is.
                slot = max(slot, grid.slot[packets.first[packet - 1] + hop])
            lane = -1
            while lane < 0:
                slot, grid.counts[2] = slot + 1, grid.counts[2] + len(table.layers)
                lane = cheapest_lane(table, grid, packets.route[flow, hop], slot, _NO_EJECTION)[0]
            _enter(table, grid, packets.first[packet] + hop, packets.route[flow, hop], slot, lane)
        packets.totals[0], packets.placed[flow] = max(packets.totals[0], slot + 1), packets.placed[flow] + 1
    return len(order)


@kernel
def _load(table: MeshTable, grid: Grid, packets: _Packets, rows: np.ndarray) -> None:
    row = 0
    for packet, flow in enumerate(packets.flow):
        for hop in range(packets.hops[flow]):
            _enter(table, grid, packets.first[packet] + hop, rows[row, 1], rows[row, 0], rows[row, 2])
            packets.totals[0], row = max(packets.totals[0], rows[row, 0] + 1), row + 1
        packets.placed[flow] += 1


@kernel
def _postpone(table: MeshTable, grid: Grid, order: np.ndarray) -> int:
    for done, own in enumerate(order):
        if grid.counts[2] > _OPERATIONS_PER_SLICE:
            return done
        for slot in range(grid.slot[own + 1] - 1, grid.slot[own], -1):
            grid.counts[2] += len(table.layers)
            lane = cheapest_lane(table, grid, grid.link[own], slot, _NO_EJECTION)[0]
            if lane >= 0:
                switch(table, grid, own, -1.0)
                _enter(table, grid, own, grid.link[own], slot, lane)
                break
    return len(order)


@kernel
def _spread(table: MeshTable, grid: Grid, order: np.ndarray) -> None:
    """Move each transmission to the best idle lane of its slot, if that gives it more margin."""
    for own in order:
        link, slot = grid.link[own], grid.slot[own]
        for lane in table.lanes[link]:
            if link >= 0 and lane >= 0 and grid.head[slot, lane] < 0:
                before = after = np.inf
                for depth in range(grid.load.shape[1]):
                    room = table.headroom[link, table.layers[grid.lane[own], depth]] * (1 - grid.load[own, depth])
                    before, after = min(before, room), min(after, table.headroom[link, table.layers[lane, depth]])
                if after > before:
                    switch(table, grid, own, -1.0)
                    _enter(table, grid, own, link, slot, lane)
                break


@inner_kernel
def _lift(table: MeshTable, grid: Grid, packets: _Packets, packet: int) -> None:
    """Take all of a packet's hops out of the grid, if they are in it, and let it wait."""
    first, flow = packets.first[packet], packets.flow[packet]
    if grid.link[first] >= 0:
        for own in range(first, first + packets.hops[flow]):
            switch(table, grid, own, -1.0)
            grid.link[own] = -1
        packets.waiting[packets.totals[1]], packets.totals[1] = packet, packets.totals[1] + 1
        packets.placed[flow] -= 1


@kernel
def _lift_all(table: MeshTable, grid: Grid, packets: _Packets, lifted: np.ndarray) -> None:
    for packet in lifted:
        _lift(table, grid, packets, packet)


@kernel
def _search(table: MeshTable, grid: Grid, packets: _Packets, graph: Graph, paths: _Paths) -> None:
    while packets.totals[1] and grid.counts[2] < _OPERATIONS_PER_SLICE:
        pick = int(_draw(packets) * packets.totals[1])
        packet = packets.waiting[pick]
        flow, grid.priority[packet] = packets.flow[packet], grid.priority[packet] + 1
        first, end = packets.siblings[flow], packets.siblings[flow + 1]
        # The packets of a flow share one route, so it can change only while all of them wait.
        if graph.target[flow] >= 0 and _draw(packets) * (end - first) ** 2 < 0.1:
            for sibling in range(first, end):
                _lift(table, grid, packets, sibling)
        count = _offer_links(table, packets, graph, paths, flow)
        last = _cheapest_path(table, grid, packets, paths, packet, count)
        if last >= 0:
            packets.totals[1] -= 1
            packets.waiting[pick] = packets.waiting[packets.totals[1]]
            _take_path(table, grid, packets, paths, packet, last)
        packets.totals[2] += 1
        grid.counts[2] += 50 + 20 * count
        for other in range(len(grid.priority) if packets.totals[2] % _MOVES_PER_FADE == 0 else 0):
            grid.priority[other] -= _FADE * (grid.priority[other] - 1)


@inner_kernel
def _offer_links(table: MeshTable, packets: _Packets, graph: Graph, paths: _Paths, flow: int) -> int:
    """List the links of the flow's route, and if that may change, of random walks from it to its destination."""
    count = hops = packets.hops[flow]
    for hop in range(hops):
        paths.links[hop], paths.left[hop] = packets.route[flow, hop], hops - 1 - hop
    for _ in range(_DETOURS if graph.target[flow] >= 0 and not packets.placed[flow] else 0):
        target, device = graph.target[flow], table.links[packets.route[flow, int(_draw(packets) ** 2 * hops)], 0]
        for _step in range(packets.room[flow]):
            distance = graph.distance[target, device]
            if not distance:
                break
            luck, seen, link = _draw(packets), 0, -1
            farthest = distance - 1 + (luck < 0.3) + (luck < 0.05)
            for out in range(graph.first_out[device], graph.first_out[device + 1]):
                if 0 <= graph.distance[target, table.links[out, 1]] <= farthest:
                    seen += 1
                    link = out if _draw(packets) * seen < 1 else link
            device, new = table.links[link, 1], True
            for place in range(count):
                new &= paths.links[place] != link
            paths.links[count], paths.left[count] = link, graph.distance[target, device]
            count += new
    return int(count)


@inner_kernel
def _cheapest_path(table: MeshTable, grid: Grid, packets: _Packets, paths: _Paths, packet: int, count: int) -> int:
    """Bellman and Ford's method, a slot at a time. Returns the path's last step, or -1 if it would cost too much."""
    flow, own, slots, steps = packets.flow[packet], grid.priority[packet], packets.totals[0], 0
    hop_cost, goal = _HOP * own, table.links[packets.route[flow, packets.hops[flow] - 1], 1]
    for place in range(count):
        for device in (table.links[paths.links[place], 0], table.links[paths.links[place], 1]):
            paths.cost[device], paths.arrival[device] = np.inf, -1
    paths.cost[table.links[packets.route[flow, 0], 0]] = 0.0
    paths.cost[goal] = (_ENTITLEMENT + _NOISE) * own + hop_cost * packets.hops[flow]
    for slot in range(slots):
        began, grid.counts[2] = steps, grid.counts[2] + count
        for place in range(count):
            link, left = paths.links[place], paths.left[place]
            sender, receiver = table.links[link, 0], table.links[link, 1]
            cost = paths.cost[sender] + hop_cost
            limit = min(paths.cost[receiver], paths.cost[goal] - hop_cost * left)
            if cost >= limit or slot + left >= slots or sender == goal or steps == len(paths.steps):
                continue
            cost = cost + _NOISE * own * _draw(packets) / packets.hops[flow]
            if cost < limit:
                lane, ejected = cheapest_lane(table, grid, link, slot, limit - cost)
                grid.counts[2] += 5 + len(table.layers)
                if lane >= 0:
                    paths.steps[steps, 0], paths.steps[steps, 1], paths.steps[steps, 2] = (
                        link,
                        slot,
                        paths.arrival[sender],
                    )
                    paths.offer[steps - began], steps = cost + ejected, steps + 1
        for step in range(began, steps):  # Only now, as a packet makes one hop a slot.
            receiver = table.links[paths.steps[step, 0], 1]
            if paths.offer[step - began] < paths.cost[receiver]:
                paths.cost[receiver], paths.arrival[receiver] = paths.offer[step - began], step
    step, hops = paths.arrival[goal], 0
    while step >= 0:
        step, hops = paths.steps[step, 2], hops + 1
    if not 0 < hops <= packets.room[flow]:
        return -1
    packets.hops[flow] = hops
    return int(paths.arrival[goal])


@inner_kernel
def _take_path(table: MeshTable, grid: Grid, packets: _Packets, paths: _Paths, packet: int, step: int) -> None:
    flow = packets.flow[packet]
    for hop in range(packets.hops[flow] - 1, -1, -1):
        link, slot, step = paths.steps[step, 0], paths.steps[step, 1], paths.steps[step, 2]
        for lane in range(len(table.layers)):
            other = grid.head[slot, lane]
            while other >= 0:
                if share_device(table, link, grid.link[other]):
                    _lift(table, grid, packets, grid.packet[other])
                other = grid.next[other]
        lane = cheapest_lane(table, grid, link, slot, np.inf)[0]
        plan(table, grid, link, slot, lane, np.inf)
        for place in range(grid.counts[0], grid.counts[1]):
            _lift(table, grid, packets, grid.packet[grid.members[place]])
        packets.route[flow, hop] = link
        _enter(table, grid, packets.first[packet] + hop, link, slot, lane)
    packets.placed[flow] += 1
