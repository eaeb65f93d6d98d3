"""Filling one slot in a given order, and what is built from that: first fit, and a search for valuable slots."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.solvers.max_links.table import Table
from d2dopt.solvers.options import Budget

_ORDERS, _OFFERS_PER_SLICE, _PAIRS_PER_WALK = 64, 512, 20_000_000
_TEMPERATURE = 0.025  # Under the relaxation's prices the best slots weigh about 1.


class _Slot(NamedTuple):
    links: np.ndarray
    load: np.ndarray  # On each of `links`.
    spent: np.ndarray  # Of each cellular user's headroom.


def fill(table: Table, order: np.ndarray) -> np.ndarray:
    """The links of `order` that fit beside those taken before them."""
    slot = _empty_slot(table)
    return slot.links[: _fill(table, slot, 0, order)].copy()


def first_fit(table: Table, demand: np.ndarray, order: np.ndarray, budget: Budget) -> Iterator[tuple[np.ndarray, int]]:
    """Slots and their repeats. Each link in turn takes the first slots that it fits in, which is the same as filling
    each slot in turn. Once the budget is spent, each link that is left gets slots of its own."""
    left = demand.copy()
    while len(order := order[left[order] > 0]) and not budget.exhausted:
        slot, count = _empty_slot(table), 0
        for first in range(0, len(order), _OFFERS_PER_SLICE):
            if not first or not budget.exhausted:
                count = _fill(table, slot, count, order[first : first + _OFFERS_PER_SLICE])
        links = np.sort(slot.links[:count])
        left[links] -= (repeats := int(left[links].min()))
        yield links, repeats
    yield from zip(order[:, None], left[order].tolist(), strict=True)


class Rebuilder:
    """Anneals by rebuilding: force a random link in, keep what still fits but for one link, and fill up by price.

    The relaxation's prices differ widely and its best slots are packed tight. The small moves of the MaxLinks annealer
    rarely find those.
    """

    def __init__(self, table: Table, rng: np.random.Generator) -> None:
        self.table, self._rng, self._slot = table, rng, _empty_slot(table)
        self._orders = np.argsort(-table.weight * (1 + rng.random((_ORDERS, len(table.weight)))))

    def improve(self, start: np.ndarray, moves: int) -> tuple[np.ndarray, float]:
        """The most valuable slot seen on a walk from `start`, and the work done."""
        size = len(self.table.weight)
        moves = min(moves, _PAIRS_PER_WALK // (size * (1 + len(start))))  # Keeps a call to some milliseconds.
        current, best = np.empty(size, np.int64), np.empty(size, np.int64)
        current[: len(start)] = best[: len(start)] = start
        draws = self._rng.random((moves, 3))
        count = _walk(self.table, self._slot, self._orders, draws, current, len(start), best)
        return np.sort(best[:count]), 3e-5 + 1e-9 * moves * (300 + 18 * size)


def _empty_slot(table: Table) -> _Slot:
    return _Slot(
        np.empty(len(table.affectance_t), np.int64), np.empty(len(table.affectance_t)), np.zeros(len(table.cellular))
    )


@inner_kernel
def _offer(table: Table, slot: _Slot, count: int, link: int) -> int:
    """Add `link` to the slot's first `count` links if it fits. Returns the new count."""
    own = 0.0
    for place in range(count):
        member = slot.links[place]
        own += table.affectance_t[member, link]
        if (own > 1) | (slot.load[place] + table.affectance_t[link, member] > 1) | (member == link):
            return count
    for user in range(len(slot.spent)):
        if slot.spent[user] + table.cellular[user, link] > 1:
            return count
    for user in range(len(slot.spent)):
        slot.spent[user] += table.cellular[user, link]
    for place in range(count):
        slot.load[place] += table.affectance_t[link, slot.links[place]]
    slot.links[count], slot.load[count] = link, own
    return count + 1


@kernel
def _fill(table: Table, slot: _Slot, count: int, order: np.ndarray) -> int:
    for link in order:
        count = _offer(table, slot, count, link)
    return count


@kernel
def _walk(
    table: Table, slot: _Slot, orders: np.ndarray, draws: np.ndarray, current: np.ndarray, count: int, best: np.ndarray
) -> int:
    """`current` and `best` begin as the same `count` links. Returns how many `best` has in the end."""
    value = 0.0
    for place in range(count):
        value += table.weight[current[place]]
    best_value, best_count = value, count
    for move in range(len(draws)):
        for user in range(len(slot.spent)):
            slot.spent[user] = 0.0
        found, first = _offer(table, slot, 0, int(draws[move, 0] * len(current))), int(draws[move, 1] * count)
        for place in range(first + 1, first + count):
            found = _offer(table, slot, found, current[place % count])
        found, weight = _fill(table, slot, found, orders[move % len(orders)]), 0.0
        for place in range(found):
            weight += table.weight[slot.links[place]]
        if weight > value + _TEMPERATURE * np.log(draws[move, 2]):
            value, count = weight, found
            for place in range(found):
                current[place] = slot.links[place]
        if weight > best_value:
            best_value, best_count = weight, found
            for place in range(found):
                best[place] = slot.links[place]
    return best_count
