"""The convex problem at age weight 1: an accelerated fixed-point iteration that certifies itself.

The variables are the activities ``x``. One pass over the harm matrix gives each link's success ``mu``, the price
``s`` that the others put on its activity, the objective and a lower bound. docs/age-model.md derives them.
"""

import math
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.mean_field import Field
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.options import Budget

SECONDS_PER_ENTRY = 3e-10

_MEMORY = 3
_DAMPING = 0.8
_CHUNK_PASSES = 60
_MOST_CHUNKS = 50
_NO_ROUGH = np.empty((0, 0), np.float32)
_ROUGH_PASSES = 25
_ROUGH_STEP = 1e-5
_ROUGH_NOISE = 1e-5
_ROUGH_GAP = 2e-10  # About one pass short of the default tolerance.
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


def minimise_age(problem: MinAge, field: Field, activity: np.ndarray, tol: float, budget: Budget) -> Optimum:
    """The least mean-field age, from the given activities. Every link must be useful."""
    links = len(activity)
    best, pole = Point(activity.copy(), np.empty(links), np.full(links, np.inf)), np.zeros(links)
    rough = problem.harm.kept.rough if field.columns is None else _NO_ROUGH
    bound, pass_cost = 0.0, SECONDS_PER_ENTRY * (field.harm.size + 200 * links)
    for chunk in range(_MOST_CHUNKS):
        if chunk == 1:
            rough, pole = _NO_ROUGH, _worst_harm(field)
        passes = int(max(1, min(_CHUNK_PASSES, budget.left / pass_cost)))
        damping = _DAMPING / (1 + chunk // 2 % 2)
        value, new_bound, used = _iterate(
            *field, rough, problem.weight, problem.idle_slots, pole, *best, tol, damping, passes
        )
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
    """For the links from `first` on: set `success` and `freedom` (theta), and add what they charge to `price`.

    `activity` and `price` have the precision of `harm`. Rows go two at a time, so that they share one division.
    """
    real, stakes = harm.dtype.type, np.empty(2, harm.dtype)
    one, background, background_price = real(1), 0.0, 0.0
    if far is not None:
        for j in range(len(activity)):
            background += far[1, j] * activity[j]
    for a in range(0, len(harm), 2):
        b, spared_a, spared_b, stakes[1] = min(a + 1, len(harm) - 1), one, one, 0
        for k in range(harm.shape[1]):
            spared_a *= one - harm[a, k] * activity[k if columns is None else columns[a, k]]
            spared_b *= one - harm[b, k] * activity[k if columns is None else columns[b, k]]
        for row in range(a, b + 1):
            i = first + row
            mu = clear[i] * (spared_a if row == a else spared_b)
            if far is not None:
                mu *= math.exp(-far[0, i] * background)
            theta = min(1.0, last_price[i] * mu / (weight[i] * (1 + idle_slots * mu) ** 2)) if idle_slots > 0 else 1.0
            success[i], freedom[i], stakes[row - a] = mu, theta, weight[i] * (theta / activity[i] + (1 - theta)) / mu
            if far is not None:
                background_price += stakes[row - a] * far[0, i]
        stake_a, stake_b = stakes[0], stakes[1]
        for k in range(harm.shape[1]):
            if columns is None:
                left_a, left_b = one - harm[a, k] * activity[k], one - harm[b, k] * activity[k]
                price[k] += (stake_a * harm[a, k] * left_b + stake_b * harm[b, k] * left_a) / (left_a * left_b)
            else:
                price[columns[a, k]] += stake_a * harm[a, k] / (one - harm[a, k] * activity[columns[a, k]])
                price[columns[b, k]] += stake_b * harm[b, k] / (one - harm[b, k] * activity[columns[b, k]])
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
    rough: np.ndarray,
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

    The first passes are over `rough`, if it is given. Only exact passes count for the point and the bound.
    Steps are taken in ``log(x / (1 - pole x))``. A pole of zero is fastest. Each sender's worst harm as its pole
    copes with a link that must send nearly always while it all but silences another.
    """
    links = len(weight)
    size = 2 * links if idle_slots > 0 else links  # The state is that logarithm, then log s where it matters.
    work = np.empty((5, links))
    activity, last_price, success, freedom, price = work[0], work[1], work[2], work[3], work[4]
    rough_activity, rough_price = np.empty(links, np.float32), np.empty(links, np.float32)
    vectors = np.empty((4, size))
    state, step, accepted, accepted_step = vectors[0], vectors[1], vectors[2], vectors[3]
    history = np.empty((2, _MEMORY, size))
    for i in range(links):
        activity[i], last_price[i] = best_activity[i], best_price[i]
        state[i] = math.log(activity[i] / (1 - pole[i] * activity[i]))
    first = np.int64(0)  # A literal would compile `price_rows` a second time.
    best = accepted_value = accepted_norm = math.inf
    bound, steps, remembered, shortening = 0.0, 0, 0, 1.0
    exact = was_exact = len(rough) == 0
    for done in range(passes):
        for i in range(links):
            price[i] = LEAST_PRICE
        exact |= done == passes - 1
        if exact:
            price_rows(
                harm, columns, far, clear, weight, idle_slots, first, activity, last_price, success, freedom, price
            )
        else:
            for i in range(links):
                rough_activity[i], rough_price[i] = activity[i], 0
            price_rows(
                rough,
                None,
                None,
                clear,
                weight,
                idle_slots,
                first,
                rough_activity,
                last_price,
                success,
                freedom,
                rough_price,
            )
            for i in range(links):
                price[i] += rough_price[i]
        value, lower = value_and_bound(weight, idle_slots, activity, success, freedom, price)
        if not exact and not abs(value - lower) < math.inf:
            exact = True
            continue
        norm = 0.0
        for i in range(links):
            wanted = math.sqrt(weight[i] / (success[i] * price[i])) / (1 - pole[i] * activity[i])
            step[i] = math.log(min(wanted, 1 / (1 - pole[i] + idle_slots * success[i]))) - state[i]
            if size > links:
                if steps == 0:
                    state[links + i] = math.log(price[i])
                step[links + i] = math.log(price[i]) - state[links + i]
        for k in range(size):
            norm += step[k] ** 2
        if exact and bound < lower < math.inf:
            bound = lower
        if exact and (value < best or best == math.inf):
            best = value
            for i in range(links):
                best_activity[i], best_success[i], best_price[i] = activity[i], success[i], price[i]
        if exact and best - bound <= tol * best < math.inf:
            return best, bound, done + 1

        if size == links:
            improved = value <= accepted_value * (1 + (1e-13 if exact else _ROUGH_NOISE))
        else:
            improved = norm <= 4 * accepted_norm or (steps == 1 and norm < math.inf)
        # The first exact pass cannot be compared with the rough one before it.
        comparable = steps > 0 and exact == was_exact
        if comparable and not improved:
            remembered, shortening = 0, shortening / 2
        else:
            if comparable and steps >= size // links:
                slot = remembered % _MEMORY
                for k in range(size):
                    history[0, slot, k], history[1, slot, k] = state[k] - accepted[k], step[k] - accepted_step[k]
                remembered += 1
            for k in range(size):
                accepted[k], accepted_step[k] = state[k], step[k]
            accepted_value, accepted_norm, shortening = value, norm, 1.0
        steps, was_exact = steps + 1, exact
        exact |= value - lower <= max(8 * tol, _ROUGH_GAP) * value or steps >= _ROUGH_PASSES
        exact |= norm < links * _ROUGH_STEP**2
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
