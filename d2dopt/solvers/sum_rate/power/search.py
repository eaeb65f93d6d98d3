"""The fast answer with power control: cool from full power, then flip links on and off, group by group."""

from collections.abc import Iterable, Iterator

import numpy as np

from d2dopt.solvers.options import Budget
from d2dopt.solvers.sum_rate.power.ascent import SMALL, Climb, ascend, work_of_step
from d2dopt.solvers.sum_rate.power.flips import flip
from d2dopt.solvers.sum_rate.power.groups import coupling, groups
from d2dopt.solvers.sum_rate.power.repair import exclusive, repair
from d2dopt.solvers.sum_rate.power.wmmse import wmmse
from d2dopt.solvers.sum_rate.table import Table

_HEAT = 5.0
_GROUP_SIZE = 32
_FEW = 10


def search(
    table: Table, budget: Budget, seed: int, starts: Iterable[np.ndarray] = (), sweeps: int = 3
) -> np.ndarray:
    """Feasible shares of full power, worth no less than any of `starts` after its repair.

    They are also worth no less than `wmmse` gives, if the budget leaves room to run it. Each of the `sweeps` tries
    to flip every link once. Sweeps end early when one gains nothing.
    """
    count, random = len(table.signal), np.random.default_rng(seed)
    x = ascend(table, exclusive(table, np.ones(count)), 60, budget.part(0.5), _HEAT)
    x = max([x, *(repair(table, start) for start in starts)], key=table.value)
    x = _better(table, x, ascend(table, x, 20, budget.part(0.2)))
    if count <= SMALL and np.count_nonzero(x) <= _FEW:
        x = max([x, *_led_by_each(table, budget.part(0.5))], key=table.value)
    graph = coupling(table, budget.part(0.5)) if count > SMALL else None
    for _ in range(sweeps if count <= SMALL or graph is not None else 0):
        order, before = random.permutation(count), table.value(x)
        if graph is None:
            flipped = x.copy()
            _flip_all(table, Climb.of(table), flipped, order, budget)
        else:
            flipped = _flip_in_groups(table, x, groups(graph, order, _GROUP_SIZE), budget.part(0.8))
        x = _better(table, x, ascend(table, flipped, 20, budget.part(0.5)))
        if budget.exhausted or table.value(x) <= before * (1 + 1e-5):
            break
    x = _better(table, x, wmmse(table, budget.part(0.8)))
    return _better(table, x, ascend(table, x, 200 if count <= SMALL else 20, budget))


def _better(table: Table, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return max(one, other, key=table.value)


def _led_by_each(table: Table, budget: Budget) -> Iterator[np.ndarray]:
    """Climbs from each link at full power and the rest faint. With few links on, optima differ by more than a flip."""
    for link in range(len(table.signal)):
        if not budget.exhausted:
            start = np.where(np.isin(table.devices, table.devices[link]).any(axis=1), 0.0, 0.02)
            start[link] = 1.0
            yield ascend(table, exclusive(table, start), 25, budget)


def _flip_all(table: Table, work: Climb, x: np.ndarray, links: np.ndarray, budget: Budget) -> None:
    for first in range(0, len(links), _GROUP_SIZE):
        if not budget.exhausted:
            budget.spend(flip(table, work, x, links[first : first + _GROUP_SIZE]) * work_of_step(table))


def _flip_in_groups(table: Table, start: np.ndarray, parts: list[np.ndarray], budget: Budget) -> np.ndarray:
    """Improve each group against the others' interference, paying for its own at the marginal cost to them."""
    x, heard = start.copy(), 1 + table.cross @ start
    loss = table.weight * table.signal * x / (heard * (heard + table.signal * x))
    cost, load = loss @ table.cross, table.cellular @ x
    busy = np.bincount(table.devices[x > 0].ravel(), minlength=table.devices.max() + 1)
    for group in parts:
        if budget.exhausted:
            break
        busy[table.devices[group[x[group] > 0]]] = 0
        links = group[~busy[table.devices[group]].any(axis=1)]
        part, shares = table.among(links), x[links]
        noise, load = np.maximum(1, heard[links] - part.cross @ shares), load - part.cellular @ shares
        work = Climb.of(part)
        work.outside[:] = np.maximum(0, cost[links] - loss[links] @ part.cross)
        alone = part._replace(
            signal=part.signal / noise,
            cross=part.cross / noise[:, None],
            cellular=part.cellular / np.maximum(1 - load, 1e-12)[:, None],
        )
        _flip_all(alone, work, shares, np.arange(len(links)), budget)
        x[links], load = shares, load + part.cellular @ shares
        busy[table.devices[links[shares > 0]]] = 1
    return x
