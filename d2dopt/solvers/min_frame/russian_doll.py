"""The maximum-weight slot under the relaxation's prices, with a proof, by Russian doll search.

The links are taken one at a time, and the optimum among those taken so far bounds every later branch that has only
them left. Sweeping across the network makes each of these sets a compact region, so the bounds grow slowly and prune
hard. The prices make a great many slots tie, which defeats bounds from linear programs: on them this is
orders of magnitude faster than the branch and cut of MaxLinks.

A slot over the cap lowers the weight of the link last taken, which is in it and in no earlier set. So nothing has to
be searched again, and one pass ends with weights under which no slot is over the cap.
"""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.solvers.max_links.table import Table

_KEPT_SLOTS = 40
_ROUNDING = 1e-9
_ROOM = 1 + _ROUNDING  # Rounding must not hide a slot from the proof.


class _State(NamedTuple):
    """The path of the depth-first search. The first index is the depth, which is the number of links chosen."""

    offered: np.ndarray  # [depth, place]: the later links that fit beside the chosen ones.
    room: np.ndarray  # [depth, place]: what each would have left of its headroom.
    rest: np.ndarray  # [depth, place]: the weight on offer from that place on.
    length: np.ndarray  # Of each list on offer.
    place: np.ndarray  # The next one to try.
    value: np.ndarray
    row: np.ndarray  # The headrooms in force: the cellular users', then the chosen links'.
    left: np.ndarray  # [depth, row]
    optimum: np.ndarray  # Among the links from each one on.
    kept: np.ndarray  # The latest slots that weighed over the cap, as masks.
    totals: np.ndarray  # The depth, the link last taken, and the slots over the cap.


class RussianDollSearch:
    """Searches in slices, so that the caller keeps control of time and of Ctrl-C."""

    def __init__(self, table: Table, order: np.ndarray, cap: float) -> None:
        size, users = len(table.weight), len(table.cellular)
        self._order = order
        self._cap, self._weight, self._affectance_t = cap, table.weight[order], table.affectance_t[np.ix_(order, order)]
        self._suffered = np.concatenate([table.cellular[:, order], self._affectance_t.T]).copy()
        path = (size + 1, size + 1)
        self._state = state = _State(
            np.zeros(path, np.int32), np.zeros(path), np.zeros(path), np.zeros(size + 1, np.int64),
            np.zeros(size + 1, np.int64), np.zeros(size + 1), np.arange(users + size),
            np.zeros((size + 1, users + size)), np.zeros(size + 1), np.zeros((_KEPT_SLOTS, size), np.bool_),
            np.array([0, size, 0]),
        )  # fmt: skip
        state.offered[0], state.room[0], state.left[0], state.length[0] = np.arange(size + 1), _ROOM, _ROOM, size

    @property
    def value(self) -> float:
        """The greatest weight so far, which is the optimum once no links are left."""
        return float(self._state.optimum[self._state.totals[1]])

    @property
    def weight(self) -> np.ndarray:
        """The table's weights, as lowered so far."""
        return self._weight[np.argsort(self._order)]

    @property
    def links_left(self) -> int:
        depth, root, _ = self._state.totals.tolist()
        return root + (depth > 0)

    @property
    def slots(self) -> list[np.ndarray]:
        return [self._order[mask] for mask in self._state.kept[: self._state.totals[2]]]

    def run(self, work: float) -> float:
        return 1e-9 * _search(self._affectance_t, self._suffered, self._weight, self._cap, self._state, 1e9 * work)


def sweeps(table: Table, count: int) -> list[np.ndarray]:
    """Orders that cross the network in `count` directions. Two eigenvectors stand in for the positions."""
    affectance_t, weight = np.minimum(table.affectance_t, 1), table.weight / table.weight.max() + 1e-6
    closeness = (affectance_t + affectance_t.T + 1e-9) * weight * weight[:, None]
    scale = closeness.sum(axis=1) ** -0.5
    vectors = np.linalg.eigh(closeness * scale * scale[:, None])[1]
    x, y = (vectors[:, max(len(affectance_t) - rank, 0)] * scale for rank in (2, 3))
    return [np.argsort(np.cos(angle) * x + np.sin(angle) * y) for angle in np.arange(count) * 2 * np.pi / count]


@inner_kernel
def _choose(affectance_t: np.ndarray, suffered: np.ndarray, weight: np.ndarray, state: _State, depth: int) -> None:
    """Choose the next link on offer at `depth`, and list at the next depth the later ones that still fit."""
    users, at, deeper, found = len(suffered) - len(affectance_t), state.place[depth], depth + 1, 0
    link, own_room = state.offered[depth, at], state.room[depth, at]
    offered, room = state.offered[deeper], state.room[deeper]
    for later in range(at + 1, state.length[depth]):
        offered[found] = other = state.offered[depth, later]
        room[found] = state.room[depth, later] - affectance_t[link, other]
        found += (room[found] >= 0) & (suffered[users + link, other] <= own_room)
    for k in range(users + depth):
        shares, before, found = suffered[state.row[k]], found, 0
        state.left[deeper, k] = left = state.left[depth, k] - shares[link]
        for later in range(before):
            offered[found], room[found] = offered[later], room[later]
            found += shares[offered[later]] <= left
    state.rest[deeper, found] = total = 0.0
    for later in range(found - 1, -1, -1):
        total += weight[offered[later]]
        state.rest[deeper, later] = total
    state.row[users + depth], state.left[deeper, users + depth] = users + link, own_room
    state.place[depth], state.place[deeper] = at + 1, 0
    state.length[deeper], state.value[deeper] = found, state.value[depth] + weight[link]


@kernel
def _search(
    affectance_t: np.ndarray, suffered: np.ndarray, weight: np.ndarray, cap: float, state: _State, allowed: float
) -> float:
    """`suffered` is ``[row, culprit]``. Returns the nanoseconds that the operations done are taken to cost."""
    users, depth, root, work = len(suffered) - len(affectance_t), state.totals[0], state.totals[1], 0.0
    while work < allowed and (depth or root):
        if not depth:
            root -= 1
            state.place[0], state.optimum[root] = root, state.optimum[root + 1]
        at = state.place[depth]
        ahead = min(state.rest[depth, at], state.optimum[state.offered[depth, at]])
        if depth and state.value[depth] + ahead <= state.optimum[root]:
            depth -= 1
            continue
        _choose(affectance_t, suffered, weight, state, depth)
        work += 60 + 4 * (state.length[depth] - at) + 2 * (users + depth) * (state.length[depth + 1] + 4)
        depth += 1
        if state.value[depth] > cap + _ROUNDING:
            excess = min(state.value[depth] - cap, weight[root])  # The proof needs weights of zero or more.
            weight[root] -= excess
            for k in range(1, depth + 1):
                state.value[k] -= excess
            newest = state.totals[2] % len(state.kept)
            for link in range(len(affectance_t)):
                state.kept[newest, link] = False
            for k in range(depth):
                state.kept[newest, state.row[users + k] - users] = True
            state.totals[2] += 1
        state.optimum[root] = max(state.optimum[root], state.value[depth])
    state.totals[0], state.totals[1] = depth, root
    return work
