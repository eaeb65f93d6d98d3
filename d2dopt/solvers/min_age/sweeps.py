"""Any age weight: optimising one link at a time, and kicking links to leave a local optimum.

When link ``j``'s activity moves by ``d``, link ``k``'s throughput is multiplied by ``1 - exposure[k] * d``. So the
objective is convex in ``d``, and each step costs a few passes over one column of the harm matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.mean_field import Field, success_at
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.min_age.fixed_point import SECONDS_PER_ENTRY
from d2dopt.solvers.options import Budget

_NEIGHBOURS = 8
_KICKS_PER_CHUNK = 256
_NEWTON_TOL = 1e-4  # The last step is taken unchecked, which leaves an error of about its square.


class _Links(NamedTuple):
    """One entry per link."""

    weight: np.ndarray
    probability: np.ndarray
    activity: np.ndarray
    success: np.ndarray
    relief: np.ndarray  # The share of a link's loss that counts: under 1 if its buffer is often empty anyway.
    exposure: np.ndarray  # To the link being moved.


class Sweeper:
    """Coordinate descent on one problem, all of whose links are useful."""

    def __init__(self, problem: MinAge, budget: Budget) -> None:
        self.problem, self.budget = problem, budget
        self.harm_by_sender = problem.harm.by_sender
        self.field = Field(problem.harm.matrix, None, None, problem.clear)
        self.step_cost = SECONDS_PER_ENTRY * (3 * len(problem.links) + 300)

    def descend(self, start: np.ndarray, sweeps: int, tol: float) -> np.ndarray:
        """Sweep over all links, until no activity changes by a share over `tol`."""
        age_weight, idle_slots = self.problem.age_weight, self.problem.idle_slots
        links = self._links_at(start / (1 + idle_slots * start), start)
        for _ in range(sweeps):
            if not self._afford(len(start)) or _sweep(self.harm_by_sender, links, age_weight, idle_slots) <= tol:
                break
        return links.probability

    def kick(self, start: np.ndarray, order: np.ndarray) -> np.ndarray:
        """With full buffers, flip each link of `order`, let its neighbours adapt, and keep what helps."""
        links = self._links_at(start.copy(), start)
        for first in range(0, len(order), _KICKS_PER_CHUNK):
            chunk = order[first : first + _KICKS_PER_CHUNK]
            if not self._afford(len(chunk) * 2 * _NEIGHBOURS):
                break
            _kick(self.harm_by_sender, self.problem.harm.matrix, links, self.problem.age_weight, chunk)
        return links.probability

    def _afford(self, steps: int) -> bool:
        if self.budget.exhausted:
            return False
        self.budget.spend(steps * self.step_cost)
        return True

    def _links_at(self, activity: np.ndarray, probability: np.ndarray) -> _Links:
        ones = np.ones(len(activity))
        success = success_at(self.field, activity)
        return _Links(self.problem.weight, probability.copy(), activity, success, ones, ones.copy())


@kernel
def _sweep(harm_by_sender: np.ndarray, links: _Links, age_weight: float, idle_slots: float) -> float:
    """Returns the largest relative change."""
    change = 0.0
    for j in range(len(harm_by_sender)):
        before = links.activity[j]
        _respond(harm_by_sender, links, j, age_weight, idle_slots)
        if links.activity[j] != before:
            change = max(change, abs(links.activity[j] - before) / max(links.activity[j], before))
    return change


@kernel
def _respond(harm_by_sender: np.ndarray, links: _Links, j: int, age_weight: float, idle_slots: float) -> None:
    """Move link `j` to its best activity, by Newton's method within a bracket."""
    weight, probability, activity, success, relief, exposure = links
    now, own_success = activity[j], success[j]
    mean_throughput = throughput_lost = 0.0
    for k in range(len(weight)):
        exposure[k] = harm_by_sender[j, k] / (1 - harm_by_sender[j, k] * now)
        delivered = weight[k] * activity[k] * success[k]
        mean_throughput += delivered
        throughput_lost += relief[k] * delivered * exposure[k]
    net_gain, own_age = weight[j] * own_success - throughput_lost, age_weight * weight[j] / own_success
    most = 1 / (1 + idle_slots * own_success)

    age_price, best = 0.0, most if net_gain > 0 else 0.0
    if age_weight > 0:
        best, low, high = min(now, most), 0.0, math.inf
        for _ in range(100):
            age_price = curvature = 0.0
            for k in range(len(weight)):
                kept = 1 - exposure[k] * (best - now)
                inverse = 1 / (activity[k] * success[k] * kept * kept * kept)
                age_price += relief[k] * weight[k] * exposure[k] * inverse * kept
                curvature += relief[k] * weight[k] * exposure[k] * inverse * exposure[k]
            slope = net_gain / (mean_throughput + net_gain * (best - now))
            value_of_gain = (1 - age_weight) * slope / (mean_throughput + net_gain * (best - now))
            price = age_weight * age_price - value_of_gain
            if price * best * best > own_age:
                high = best
            else:
                low = best
            # The condition best * sqrt(price) = sqrt(own_age) is nearly linear in best.
            growth = best * (age_weight * curvature + value_of_gain * slope)
            guess = (
                min(most, best + (math.sqrt(own_age * price) - best * price) / (price + growth)) if price > 0 else most
            )
            if not (low <= guess <= high and guess > 0) or (guess == high and price <= 0):
                guess = (low + min(high, most)) / 2
            settled = abs(guess - best) <= _NEWTON_TOL * min(best, 1 - best) or high - low <= 1e-12 * best
            best = guess
            if settled:
                break

    probability[j] = 1.0 if best == most else min(1.0, best / (1 - idle_slots * best * own_success))
    if idle_slots > 0:
        throughput_value = (1 - age_weight) / mean_throughput**2
        worth = throughput_value * weight[j] * own_success + (own_age / best**2 if age_weight > 0 else 0.0)
        cost = age_weight * age_price + throughput_value * throughput_lost
        relief[j] = 1 - idle_slots * best * own_success * max(0.0, 1 - cost / worth) if best == most else 1.0
    if best != now:
        _move(harm_by_sender, activity, success, j, best)


@kernel
def _move(harm_by_sender: np.ndarray, activity: np.ndarray, success: np.ndarray, j: int, to: float) -> None:
    now, activity[j] = activity[j], to
    for k in range(len(success)):
        success[k] *= (1 - harm_by_sender[j, k] * to) / (1 - harm_by_sender[j, k] * now)


@kernel
def _objective(links: _Links, age_weight: float) -> float:
    mean_age = mean_throughput = 0.0
    for k in range(len(links.weight)):
        mean_age += links.weight[k] / (links.activity[k] * links.success[k])
        mean_throughput += links.weight[k] * links.activity[k] * links.success[k]
    return (age_weight * mean_age if age_weight > 0 else 0.0) + (1 - age_weight) / mean_throughput


@kernel
def _kick(harm_by_sender: np.ndarray, harm: np.ndarray, links: _Links, age_weight: float, order: np.ndarray) -> None:
    weight, probability, activity, success, _, _ = links
    saved, neighbours = np.empty((2, len(weight))), np.empty(_NEIGHBOURS, np.int64)
    closeness = np.empty(_NEIGHBOURS)
    best = _objective(links, age_weight)
    for j in order:
        rising = activity[j] < 0.5
        # A link that comes on displaces busy neighbours. One that goes off makes room for good idle ones.
        for n in range(_NEIGHBOURS):
            closeness[n], neighbours[n] = 0.0, j
        for k in range(len(weight)):
            saved[0, k], saved[1, k] = activity[k], success[k]
        for k in range(len(weight)):
            own = weight[k] * success[k]
            if rising:
                tie = activity[k] * (
                    harm_by_sender[j, k] * own + harm[j, k] * weight[j] * success[j] / (1 - harm[j, k] * activity[k])
                )
            else:
                tie = (
                    (1 - activity[k])
                    * own
                    * (harm_by_sender[j, k] + harm[j, k])
                    / (1 - harm_by_sender[j, k] * activity[j])
                )
            n = _NEIGHBOURS - 1
            if tie > closeness[n]:
                while n > 0 and tie > closeness[n - 1]:
                    closeness[n], neighbours[n] = closeness[n - 1], neighbours[n - 1]
                    n -= 1
                closeness[n], neighbours[n] = tie, k
        _move(
            harm_by_sender,
            activity,
            success,
            j,
            (0.9 if age_weight > 0 else 1.0) if rising else (0.05 if age_weight > 0 else 0.0),
        )
        for _ in range(2):
            for k in neighbours:
                _respond(harm_by_sender, links, k, age_weight, j * 0.0)
            _respond(harm_by_sender, links, j, age_weight, j * 0.0)
            if (activity[j] < 0.5) == rising:
                break
        value = _objective(links, age_weight)
        if value < best:
            best = value
        else:
            for k in range(len(weight)):
                probability[k] = activity[k] = saved[0, k]
                success[k] = saved[1, k]
