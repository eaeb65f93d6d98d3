"""A local search that packs the links of an emptied slot into the other slots.

Every slot is feasible at all times. Those links wait, and each move puts a waiting link into the slot
where the links that it ejects have the least priority. A link's priority grows while it waits, so the hard ones settle.
"""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel, next_random
from d2dopt.solvers.max_links.table import Table

_NEVER = 2**62
_ENTITLEMENT = 1.3  # A link may eject links of this many times its own priority.
_FADE, _MOVES_PER_FADE = 0.1, 2_000  # Old priorities fade, or they would soon all look alike.


class _State(NamedTuple):
    members: np.ndarray  # [slot, place]
    size: np.ndarray  # Of each slot.
    load: np.ndarray  # [slot, link]: the share of the link's headroom that the slot's members would use.
    spent: np.ndarray  # [slot, user]
    barred: np.ndarray  # [slot, link]: the move before which the link may not enter the slot. Never, for a member.
    waiting: np.ndarray
    priority: np.ndarray
    ejected: np.ndarray
    totals: np.ndarray  # Of waiting links, of moves made, and of links in `ejected`.


class Packing:
    """Searches in slices, so that the caller keeps control of time and of Ctrl-C."""

    def __init__(self, table: Table, slots: list[np.ndarray], waiting: np.ndarray, rng: np.random.Generator) -> None:
        size, self.table, self._rng = len(table.affectance_t), table, rng
        self._state = state = _State(
            np.zeros((len(slots), size), np.int32),
            np.zeros(len(slots), np.int64),
            np.zeros((len(slots), size)),
            np.zeros((len(slots), len(table.cellular))),
            np.zeros((len(slots), size), np.int64),
            np.zeros(len(waiting) + sum(map(len, slots)), np.int64),
            np.ones(size),
            np.zeros(size, np.int64),
            np.array([len(waiting), 0, 0]),
        )
        state.waiting[: len(waiting)] = waiting
        self._unloaded = list(enumerate(slots))

    @property
    def complete(self) -> bool:
        return not self._state.totals[0]

    @property
    def slots(self) -> list[np.ndarray]:
        state = self._state
        return [np.sort(row[:count]).astype(np.int64) for row, count in zip(state.members, state.size, strict=True)]

    def run(self, work: float) -> tuple[float, bool]:
        """The work done, and whether it went into the search. At first it goes into loading the slots."""
        if not self._unloaded:
            return 1e-9 * _search(self.table, self._state, 1e9 * work, int(self._rng.integers(2**63))), True
        done = 0.0
        while self._unloaded and done < work:
            slot, links = self._unloaded.pop()
            _load(self.table, self._state, slot, links)
            done += 1e-5 + 5e-10 * len(links) * len(self.table.affectance_t)
        return done, False


@kernel
def _load(table: Table, state: _State, slot: int, links: np.ndarray) -> None:
    for link in links:
        _switch(table, state, slot, link, 1.0)


@kernel
def _search(table: Table, state: _State, allowed: float, seed: int) -> float:
    """Returns the nanoseconds that the operations done are taken to cost."""
    slots, size, random, work = len(state.size), len(table.affectance_t), np.uint64(seed), 0.0
    while state.totals[0] and work < allowed:
        state.totals[1] += 1
        random = next_random(random)
        draw, move = int(np.int64(random >> np.uint64(16))), state.totals[1]
        pick, slot = (draw >> 28) % state.totals[0], (draw >> 8) % slots
        link = state.waiting[pick]
        state.priority[link] += 1
        best, least = -1, _ENTITLEMENT * state.priority[link]
        for _ in range(slots):
            slot = slot + 1 if slot + 1 < slots else 0
            if least > 0 and state.barred[slot, link] <= move:
                cost = _plan_ejections(table, state, slot, link, least)
                work += 40 + 6 * state.size[slot]
                if cost < least:
                    best, least = slot, cost
        if best >= 0:
            _plan_ejections(table, state, best, link, np.inf)
            state.totals[0] -= 1
            state.waiting[pick] = state.waiting[state.totals[0]]
            for k in range(state.totals[2]):
                _switch(table, state, best, state.ejected[k], -1.0)
                state.barred[best, state.ejected[k]] = move + 1 + draw % 3
            _switch(table, state, best, link, 1.0)
            work += (1 + state.totals[2]) * (80 + 0.5 * size)
        if move % _MOVES_PER_FADE == 0:
            for other in range(size):
                state.priority[other] -= _FADE * (state.priority[other] - 1)
        work += 30 + slots
    return work


@inner_kernel
def _plan_ejections(table: Table, state: _State, slot: int, link: int, limit: float) -> float:
    """List in `ejected` the members that must leave for `link`. Returns their priority, or infinity past `limit`."""
    affectance_t, members, cost, gone = table.affectance_t, state.members[slot], 0.0, 0
    for place in range(state.size[slot]):
        if affectance_t[link, members[place]] > 1:
            state.ejected[gone] = members[place]
            gone, cost = gone + 1, cost + state.priority[members[place]]
    # Each headroom in turn: the cellular users', the link's own, then the members'.
    row = -1 - len(table.cellular)
    while row < state.size[slot] and cost < limit:
        victim, user = link if row < 0 else members[row], -2 - row
        if user >= 0:
            shares, excess = table.cellular[user], state.spent[slot, user] + table.cellular[user, link] - 1
        else:
            shares, excess = affectance_t[:, victim], state.load[slot, victim] + affectance_t[link, victim] - 1
        other = _best_relief(state, slot, shares, excess, gone) if excess > 0 else -1
        if other < 0 or _is_ejected(state, victim, gone):
            row += 1
            continue
        if row >= 0 and state.priority[victim] < state.priority[other]:
            other = victim
        state.ejected[gone] = other
        gone, cost = gone + 1, cost + state.priority[other]
    state.totals[2] = gone
    return cost if cost < limit else np.inf


@inner_kernel
def _best_relief(state: _State, slot: int, shares: np.ndarray, excess: float, gone: int) -> int:
    """The member that removes the most excess for its priority, or -1 if those ejected have removed it all."""
    for k in range(gone):
        excess -= shares[state.ejected[k]]
    best, best_merit = -1, 0.0
    for place in range(state.size[slot] if excess > 0 else 0):
        member = state.members[slot, place]
        merit = min(shares[member], excess) / state.priority[member]
        if merit > best_merit and not _is_ejected(state, member, gone):
            best, best_merit = member, merit
    return best


@inner_kernel
def _is_ejected(state: _State, link: int, gone: int) -> bool:
    found = False
    for k in range(gone):
        found |= state.ejected[k] == link
    return found


@inner_kernel
def _switch(table: Table, state: _State, slot: int, link: int, sign: float) -> None:
    """Put a link into a slot (+1), or take it out to wait (-1)."""
    members, load, affectance_t = state.members[slot], state.load[slot], table.affectance_t[link]
    if sign > 0:
        members[state.size[slot]], state.barred[slot, link] = link, _NEVER
        state.size[slot] += 1
    else:
        state.size[slot] -= 1
        for place in range(state.size[slot]):
            if members[place] == link:
                members[place] = members[state.size[slot]]
        state.waiting[state.totals[0]] = link
        state.totals[0] += 1
    for victim in range(len(load)):
        load[victim] += sign * affectance_t[victim]
    for user in range(len(table.cellular)):
        state.spent[slot, user] += sign * table.cellular[user, link]
