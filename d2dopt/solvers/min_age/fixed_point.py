"""The convex problem at age weight 1: an accelerated fixed-point iteration that certifies itself.

The variables are the activities ``x``. One pass over the harm matrix gives each link's success ``mu``, the price
``s`` that the others put on its activity, the objective and a lower bound. docs/age-model.md derives them.
"""

import math
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.mean_field import Field
from d2dopt.solvers.options import Budget

SECONDS_PER_ENTRY = 3e-10

_MEMORY = 3
_DAMPING = 0.7
_CHUNK_PASSES = 60
_MOST_CHUNKS = 50
LEAST_PRICE = 1e-150  # For a link that harms nobody.


class Point(NamedTuple):
    """One entry per link."""

    activity: np.ndarray
    success: np.ndarray
    price: np.ndarray


class Optimum(NamedTuple):
    point: Point
    bound: float
    field: Field  # Exact, or fitted at the point.


def minimise_age(
    field: Field, weight: np.ndarray, idle_slots: float, activity: np.ndarray, tol: float, budget: Budget
) -> Optimum:
    """The least mean-field age, from the given activities. Every weight must be positive."""
    links = len(weight)
    best = Point(activity.copy(), np.empty(links), np.full(links, np.inf))
    bound, pass_cost = 0.0, SECONDS_PER_ENTRY * (field.harm.size + 200 * links)
    pole = np.zeros(links)
    for chunk in range(_MOST_CHUNKS):
        passes = int(max(1, min(_CHUNK_PASSES, budget.left / pass_cost)))
        damping = _DAMPING / (1 + chunk // 2 % 2)
        if chunk == 1:
            pole = _worst_harm(field)
        value, new_bound, used = _iterate(*field, weight, idle_slots, pole, *best, tol, damping, passes)
        budget.spend(used * pass_cost)
        bound = max(bound, new_bound)
        if value - bound <= tol * value or budget.exhausted:
            break
    return Optimum(best, bound, field)


def _worst_harm(field: Field) -> np.ndarray:
    """The most harm that each sender does to one link."""
    if field.columns is None:
        return field.harm.max(axis=0)
    worst = np.zeros(len(field.harm))
    np.maximum.at(worst, field.columns, field.harm)
    return worst


@kernel
def price_rows(
    harm: np.ndarray,
    columns: np.ndarray | None,
    far: np.ndarray | None,
    clear: np.ndarray,
    weight: np.ndarray,
    idle_slots: float,
    first: int,
    activity: np.ndarray,
    last_price: np.ndarray,
    success: np.ndarray,
    freedom: np.ndarray,
    price: np.ndarray,
) -> None:
    """For the links from `first` on: set `success` and `freedom` (theta), and add what they charge to `price`."""
    background = background_price = 0.0
    if far is not None:
        for j in range(len(activity)):
            background += far[1, j] * activity[j]
    for row in range(len(harm)):
        i = first + row
        spared = 1.0 if far is None else math.exp(-far[0, i] * background)
        for k in range(harm.shape[1]):
            spared *= 1 - harm[row, k] * activity[k if columns is None else columns[row, k]]
        mu = success[i] = clear[i] * spared
        theta = min(1.0, last_price[i] * mu / (weight[i] * (1 + idle_slots * mu) ** 2)) if idle_slots > 0 else 1.0
        freedom[i] = theta
        stake = weight[i] * (theta / activity[i] + (1 - theta)) / mu
        for k in range(harm.shape[1]):
            j = k if columns is None else columns[row, k]
            price[j] += stake * harm[row, k] / (1 - harm[row, k] * activity[j])
        if far is not None:
            background_price += stake * far[0, i]
    if far is not None:
        for j in range(len(activity)):
            price[j] += background_price * far[1, j]


@kernel
def value_and_bound(
    weight: np.ndarray,
    idle_slots: float,
    activity: np.ndarray,
    success: np.ndarray,
    freedom: np.ndarray,
    price: np.ndarray,
) -> tuple[float, float]:
    """The objective at a point, and the lower bound that its tangents give."""
    value = bound = 0.0
    for i in range(len(weight)):
        free, backlogged = weight[i] / (activity[i] * success[i]), weight[i] * (idle_slots + 1 / success[i])
        own = freedom[i] * free
        lowest_at = min(1.0, own / price[i])
        value += max(free, backlogged)
        bound += own + (1 - freedom[i]) * backlogged + price[i] * (lowest_at - activity[i])
        if own > 0:
            bound -= own * math.log(lowest_at / activity[i])
    return value, bound


@kernel
def _iterate(
    harm: np.ndarray,
    columns: np.ndarray | None,
    far: np.ndarray | None,
    clear: np.ndarray,
    weight: np.ndarray,
    idle_slots: float,
    pole: np.ndarray,
    best_activity: np.ndarray,
    best_success: np.ndarray,
    best_price: np.ndarray,
    tol: float,
    damping: float,
    passes: int,
) -> tuple[float, float, int]:
    """Improve the best point in place. Returns its objective, a lower bound and the number of passes made.

    Steps are taken in ``log(x / (1 - pole x))``. A pole of zero is fastest. Each sender's worst harm as its pole
    copes with a link that must send nearly always while it all but silences another.
    """
    links = len(weight)
    size = 2 * links if idle_slots > 0 else links  # The state is that logarithm, then log s where it matters.
    work = np.empty((5, links))
    activity, last_price, success, freedom, price = work[0], work[1], work[2], work[3], work[4]
    vectors = np.empty((4, size))
    state, step, accepted, accepted_step = vectors[0], vectors[1], vectors[2], vectors[3]
    history = np.empty((2, _MEMORY, size))
    for i in range(links):
        activity[i], last_price[i] = best_activity[i], best_price[i]
        state[i] = math.log(activity[i] / (1 - pole[i] * activity[i]))
    first = np.int64(0)  # A literal would compile `price_rows` a second time.
    best = accepted_value = accepted_norm = math.inf
    bound, remembered, shortening = 0.0, 0, 1.0
    for done in range(passes):
        for i in range(links):
            price[i] = LEAST_PRICE
        price_rows(harm, columns, far, clear, weight, idle_slots, first, activity, last_price, success, freedom, price)
        value, lower = value_and_bound(weight, idle_slots, activity, success, freedom, price)
        norm = 0.0
        for i in range(links):
            wanted = math.sqrt(weight[i] / (success[i] * price[i])) / (1 - pole[i] * activity[i])
            step[i] = math.log(min(wanted, 1 / (1 - pole[i] + idle_slots * success[i]))) - state[i]
            if size > links:
                if done == 0:
                    state[links + i] = math.log(price[i])
                step[links + i] = math.log(price[i]) - state[links + i]
        for k in range(size):
            norm += step[k] ** 2
        if lower > bound and lower < math.inf:
            bound = lower
        if value < best or done == 0:
            best = value
            for i in range(links):
                best_activity[i], best_success[i], best_price[i] = activity[i], success[i], price[i]
        if best - bound <= tol * best:
            return best, bound, done + 1

        if size == links:
            improved = value <= accepted_value * (1 + 1e-13)
        else:
            improved = norm <= 4 * accepted_norm or (done == 1 and norm < math.inf)
        if improved or done == 0:
            slot = remembered % _MEMORY
            for k in range(size):
                history[0, slot, k], history[1, slot, k] = state[k] - accepted[k], step[k] - accepted_step[k]
                accepted[k], accepted_step[k] = state[k], step[k]
            remembered += done >= size // links
            accepted_value, accepted_norm, shortening = value, norm, 1.0
        else:
            remembered, shortening = 0, shortening / 2
        _extrapolate(history, min(remembered, _MEMORY), accepted, accepted_step, damping * shortening, state)
        for i in range(links):
            # A link that wants to send always and nearly does is put at exactly 1.
            top = -math.log(1 - pole[i]) if pole[i] > 0 else 0.0
            if state[i] >= top or (state[i] > top - 1e-3 and accepted[i] + accepted_step[i] >= top and shortening == 1):
                state[i], activity[i] = top, 1.0
            else:
                activity[i] = min(1.0, 1 / (math.exp(-state[i]) + pole[i]))
            if size > links:
                last_price[i] = math.exp(state[links + i])
    return best, bound, passes


@kernel
def _extrapolate(
    history: np.ndarray, depth: int, state: np.ndarray, step: np.ndarray, damping: float, out: np.ndarray
) -> None:
    """Anderson's step: mix the last `depth` moves so as to cancel most of `step`, by least squares."""
    system = np.empty((_MEMORY, _MEMORY + 1))
    for a in range(depth):
        for b in range(depth + 1):
            other, total = history[1, b] if b < depth else step, 0.0
            for k in range(len(step)):
                total += history[1, a, k] * other[k]
            system[a, b] = total
        system[a, a] = system[a, a] * (1 + 1e-9) + 1e-300
    for a in range(depth):  # The normal equations are positive definite, so elimination needs no pivoting.
        for b in range(depth):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for c in range(depth + 1):
                system[b, c] -= factor * system[a, c]
    for k in range(len(step)):
        out[k] = state[k] + damping * step[k]
    for a in range(depth):
        mix = system[a, depth] / system[a, a]
        for k in range(len(step)):
            out[k] -= mix * (history[0, a, k] + damping * history[1, a, k])
