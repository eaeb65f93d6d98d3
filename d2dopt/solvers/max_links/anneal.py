"""Simulated annealing over a table: switch a link on, and eject the few that it cannot live with.

Every link meets its threshold in every state. The cellular budgets are priced instead: a price rises while its budget
is overspent and falls otherwise, so the state keeps crossing the boundary, and the best feasible one is kept.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.solvers.max_links.table import Table
from d2dopt.solvers.options import Budget

P = np.array([0.2, 0.02, 0.1, 0.1, 3, 0.3, 1.3, 0.5])

_MOST_EJECTED = 3
_FULL = 1 - 1e-9  # Loads are updated by differences, so they carry rounding.
_MOVES_PER_PRICE_STEP = 16
_WORK_PER_SLICE = 0.005


class _State(NamedTuple):
    members: np.ndarray  # The active links come first.
    slot: np.ndarray  # Each link's place in `members`.
    load: np.ndarray
    blocked: np.ndarray  # The weight of the active links that conflict with each link.
    spent: np.ndarray  # Of each cellular budget.
    price: np.ndarray
    best: np.ndarray
    counts: np.ndarray  # Of active links, and of those in `best`.
    values: np.ndarray  # Of the active links, and of `best`.


class Annealer:
    """Anneals in slices, so that the caller keeps control of time and of Ctrl-C."""

    def __init__(self, table: Table, seed: int, start: np.ndarray) -> None:
        size, users = len(table.weight), len(table.cellular)
        self.table, self.seed = table, seed
        self._appeal, self._unit = _appeal(table.harm, table.weight, P[2])
        self._appeal[table.required] = 1e9 * self._unit
        self._state = _State(
            np.arange(size), np.arange(size), np.zeros(size), np.zeros(size), np.zeros(users), np.zeros(users),
            np.arange(size), np.zeros(2, np.int64), np.zeros(2),
        )  # fmt: skip
        _begin(table, self._state, start)

    @property
    def best(self) -> np.ndarray:
        return self._state.best[: self._state.counts[1]].copy()

    @property
    def value(self) -> float:
        return float(self._state.values[1])

    @property
    def price(self) -> np.ndarray:
        """What a whole cellular budget is worth, in weight, for each user."""
        return self._state.price

    def cool(self, sweeps: float, budget: Budget) -> Iterator[float]:
        """Cool once, trying each link about `sweeps` times, or faster if the budget requires. Yields each slice's work."""
        size, allowed = len(self.table.weight), budget.left
        moves, stage, work_per_move = sweeps * size, 0.0, 1e-9 * (60 + 0.1 * size)
        while stage < 1 and size and allowed > 0:
            count = math.ceil(min(_WORK_PER_SLICE / work_per_move, (1 - stage) * moves))
            reached = min(1.0, stage + count / moves)
            hot, cold = (self._unit * P[0] * (P[1] / P[0]) ** at for at in (stage, reached))
            self.seed = (self.seed * 6364136223846793005 + 1442695040888963407) % 2**63
            pace = _MOVES_PER_PRICE_STEP / size * max(P[3], P[4] / sweeps)
            work = 1e-9 * _anneal(
                self.table, self._appeal, self._state, count, hot, cold, pace, self._unit, self.seed, P
            )
            yield work
            # The clock has a say only once it is well ahead, so that runs within their limit repeat exactly.
            spent = 1 - budget.left / allowed if allowed < math.inf else 0.0
            stage, work_per_move = (spent if spent > reached + 0.02 else reached), work / count


@kernel
def _appeal(harm: np.ndarray, weight: np.ndarray, strength: float) -> tuple[np.ndarray, float]:
    """Each link's weight, less a little for the harm that it gives and takes; and the mean weight."""
    size = len(weight)
    footprint, unit, mean = np.zeros(size), 1e-300, 1e-300
    for culprit in range(size):
        given = 0.0
        for victim in range(size):
            share = min(harm[culprit, victim], 1.0)
            given += share
            footprint[victim] += share
        footprint[culprit] += given
        unit += weight[culprit] / size
        mean += 2 * given / size
    for link in range(size):
        footprint[link] = weight[link] * (1 - strength * 2 * (footprint[link] - mean) / (footprint[link] + mean))
    return footprint, unit


@kernel
def _switch(table: Table, state: _State, link: int, sign: float) -> None:
    """Switch a link on (+1) or off (-1)."""
    boundary = state.counts[0] - (sign < 0)
    displaced = state.members[boundary]
    state.members[boundary], state.members[state.slot[link]] = link, displaced
    state.slot[displaced], state.slot[link] = state.slot[link], boundary
    state.counts[0] = boundary + (sign > 0)
    weight, harm, load, blocked = sign * table.weight[link], table.harm[link], state.load, state.blocked
    state.values[0] += weight
    for victim in range(len(load)):
        load[victim] += sign * harm[victim]
        blocked[victim] += weight * (harm[victim] > 1)
    for user in range(len(state.spent)):
        state.spent[user] += sign * table.cellular[user, link]


@kernel
def _keep_as_best(state: _State) -> None:
    state.counts[1], state.values[1] = state.counts[0], state.values[0]
    for place in range(state.counts[0]):
        state.best[place] = state.members[place]


@kernel
def _begin(table: Table, state: _State, start: np.ndarray) -> None:
    for link in start:
        _switch(table, state, link, 1.0)
    _keep_as_best(state)


@kernel
def _anneal(
    table: Table,
    appeal: np.ndarray,
    state: _State,
    moves: int,
    hot: float,
    cold: float,
    pace: float,
    unit: float,
    seed: int,
    P: np.ndarray,
) -> float:
    """Returns the nanoseconds that the operations done are taken to cost."""
    harm, cellular, weight = table.harm, table.cellular, table.weight
    members, slot, load, blocked, spent, price, _, counts, values = state
    size, users = len(weight), len(price)
    ejected, random, work = np.full(_MOST_EJECTED, -1), np.uint64(seed), 0.0
    temperature, cooling = hot, (cold / hot) ** (1 / max(moves, 1))

    def worth(link: int) -> float:
        value = appeal[link]
        for user in range(users):
            value -= price[user] * cellular[user, link]
        return value

    def load_after(victim: int, gone: int) -> float:
        total = load[victim]
        for k in range(gone):
            total -= harm[ejected[k], victim]
        return total

    def is_ejected(link: int, gone: int) -> bool:
        found = False
        for k in range(gone):
            found |= ejected[k] == link
        return found

    def loudest_at(victim: int, gone: int) -> int:
        loudest, most = -1, 0.0
        for place in range(counts[0]):
            culprit = members[place]
            if harm[culprit, victim] > most and not is_ejected(culprit, gone):
                loudest, most = culprit, harm[culprit, victim]
        return loudest

    for move in range(moves):
        temperature *= cooling
        if move % _MOVES_PER_PRICE_STEP == 0:
            for user in range(users):
                step = min(pace, 0.5) * (price[user] + 0.1 * (values[0] + unit))
                price[user] = max(0.0, price[user] + step * min(1.0, max(-1.0, (spent[user] - 1) * (counts[0] + 1))))
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        link = np.int64(((random >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32))
        allowance = -temperature * np.log((((random >> np.uint64(12)) & np.uint64(0xFFFFF)) + 1.0) / 0x100000)
        work += 12
        gone = 0
        if slot[link] < counts[0]:
            if worth(link) > allowance:
                continue
            _switch(table, state, link, -1.0)
        else:
            credit = allowance + worth(link)
            if credit < 0 or blocked[link] > P[6] * weight[link] + 2 * allowance:
                continue
            # Eject the conflicts, then whoever the link overloads, then whoever overloads it.
            for place in range(counts[0]):
                other = members[place]
                if harm[link, other] > 1:
                    credit -= worth(other)
                    if gone == _MOST_EJECTED:
                        credit = -np.inf
                    if credit < 0:
                        break
                    ejected[gone] = other
                    gone += 1
            work += counts[0]
            place = 0
            while credit >= 0 and place <= counts[0]:
                victim = members[place - 1] if place else link
                if (
                    load[victim] + harm[link, victim] <= _FULL
                    or is_ejected(victim, gone)
                    or load_after(victim, gone) + harm[link, victim] <= _FULL
                ):
                    place += 1
                    continue
                other = victim
                if place == 0 or (random >> np.uint64(8 + gone)) & np.uint64(1):
                    if credit < P[5] * worth(link):
                        other = -1
                    else:
                        other = loudest_at(victim, gone)
                        work += 2 * counts[0]
                if gone == _MOST_EJECTED or other < 0:
                    credit = -np.inf
                    break
                credit -= worth(other)
                ejected[gone] = other
                gone += 1
            work += place
            if credit < 0:
                continue
            for k in range(gone):
                _switch(table, state, ejected[k], -1.0)
            _switch(table, state, link, 1.0)
        work += (gone + 1) * (20 + 0.2 * size)
        better = values[0] > values[1] + 1e-9 * unit
        for user in range(users):
            better &= spent[user] <= _FULL
        if better:
            _keep_as_best(state)
    return work
