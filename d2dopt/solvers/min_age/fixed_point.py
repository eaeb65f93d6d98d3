"""The convex problem at age weight 1: an accelerated fixed-point iteration that certifies itself.

The variables are the activities ``x``. One pass over the harm matrix gives each link's success ``mu``, the price
``s`` that the others put on its activity, the objective and a lower bound. docs/age-model.md derives them.
"""

import math
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.mean_field import Field
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.options import Budget

SECONDS_PER_ENTRY = 3e-10
LEAST_PRICE = 1e-150  # For a link that harms nobody.

_MEMORY = 3
_DAMPING = 0.8
_CHUNK_PASSES = 60
_MOST_CHUNKS = 50
_SLOWEST = 12  # A pass over a sparse or huge matrix takes up to this many times its counted work.

# The first passes are in single precision, until the gap or the step is this small: about one pass short of 1e-10.
_ROUGH_GAP, _ROUGH_STEP, _ROUGH_PASSES = 2e-10, 1e-5, 25
_ROUGH_NOISE = 1e-5
_NO_ROUGH = np.empty((0, 0), np.float32)


class Point(NamedTuple):
    """One entry per link. A pass reads the first two and writes the rest."""

    activity: np.ndarray
    last_price: np.ndarray
    success: np.ndarray
    freedom: np.ndarray  # Theta: under 1 for a link that would send more if it had the packets.
    price: np.ndarray


class Optimum(NamedTuple):
    point: Point
    bound: float
    field: Field  # Exact, or fitted at the point.


def minimise_age(problem: MinAge, field: Field, activity: np.ndarray, tol: float, budget: Budget) -> Optimum:
    """The least mean-field age, from the given activities. Every link must be useful."""
    links = len(activity)
    best, pole = np.full((len(Point._fields), links), np.inf), np.zeros(links)
    best[0], rough = activity, problem.harm.kept.rough if field.columns is None else _NO_ROUGH
    bound, pass_cost = 0.0, SECONDS_PER_ENTRY * (field.harm.size + 200 * links)
    for chunk in range(_MOST_CHUNKS):
        if chunk == 1:
            rough, pole = _NO_ROUGH, _worst_harm(field)
        in_time = max(2, budget.seconds_left / (_SLOWEST * pass_cost)) if budget.seconds_left > 0 else 1
        passes = int(max(1, min(_CHUNK_PASSES, budget.work_left / pass_cost, in_time)))
        settings = tol, _DAMPING / (1 + chunk // 2 % 2), passes
        value, new_bound, used = _iterate(*field, rough, problem.weight, problem.idle_slots, pole, best, *settings)
        budget.spend(used * pass_cost)
        bound = max(bound, new_bound)
        if not value - bound > tol * value or budget.exhausted:
            break
    return Optimum(Point(*best), bound, field)


def _worst_harm(field: Field) -> np.ndarray:
    """The most harm that each sender does to one link."""
    if field.columns is None:
        return field.harm.max(axis=0)
    worst = np.zeros(len(field.harm))
    np.maximum.at(worst, field.columns, field.harm)
    return worst


@kernel
def price_rows(
    harm: np.ndarray, columns: np.ndarray | None, far: np.ndarray | None, clear: np.ndarray,
    weight: np.ndarray, idle_slots: float, first: int, point: Point,
) -> None:  # fmt: skip
    """For the links from `first` on: set their success and freedom, and add what they charge to the prices.

    The activities and prices have the precision of `harm`. Rows go two at a time, so that they share one division.
    """
    activity, last_price, success, freedom, price = point
    real = harm.dtype.type
    one, background, background_price = real(1), 0.0, 0.0
    if far is not None:
        for j in range(len(activity)):
            background += far[1, j] * activity[j]
    for a in range(0, len(harm), 2):
        b, spared_a, spared_b, stake_a, stake_b = min(a + 1, len(harm) - 1), one, one, real(0), real(0)
        for k in range(harm.shape[1]):
            spared_a *= one - harm[a, k] * activity[k if columns is None else columns[a, k]]
            spared_b *= one - harm[b, k] * activity[k if columns is None else columns[b, k]]
        for row in range(a, b + 1):
            i = first + row
            mu = clear[i] * (spared_a if row == a else spared_b)
            if far is not None:
                mu *= math.exp(-far[0, i] * background)
            theta = min(1.0, last_price[i] * mu / (weight[i] * (1 + idle_slots * mu) ** 2)) if idle_slots > 0 else 1.0
            success[i], freedom[i], stake = mu, theta, real(weight[i] * (theta / activity[i] + (1 - theta)) / mu)
            stake_a, stake_b = (stake, stake_b) if row == a else (stake_a, stake)
            if far is not None:
                background_price += stake * far[0, i]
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
def value_and_bound(weight: np.ndarray, idle_slots: float, point: Point) -> tuple[float, float]:
    """The objective at a point, and the lower bound that its tangents give."""
    activity, _, success, freedom, price = point
    value = bound = 0.0
    for i in range(len(weight)):
        free, backlogged = weight[i] / (activity[i] * success[i]), weight[i] * (idle_slots + 1 / success[i])
        own = freedom[i] * free
        lowest_at = min(1.0, own / price[i])
        value += max(free, backlogged)
        bound += own + (1 - freedom[i]) * backlogged + price[i] * (lowest_at - activity[i])
        if own > 0:
            bound -= own * math.log(lowest_at / activity[i])
    return value, bound if bound < math.inf else -math.inf


@kernel
def _iterate(
    harm: np.ndarray, columns: np.ndarray | None, far: np.ndarray | None, clear: np.ndarray, rough: np.ndarray,
    weight: np.ndarray, idle_slots: float, pole: np.ndarray, best: np.ndarray, tol: float, damping: float, passes: int,
) -> tuple[float, float, int]:  # fmt: skip
    """Improve the point in the rows of `best`. Returns its objective, a lower bound and the number of passes made.

    The first passes are over `rough`, if it is given. Only exact passes count for the point and the bound.
    """
    links, first = len(weight), len(weight) * 0  # A literal 0 would compile `price_rows` once more.
    rows, single = np.empty(best.shape), np.empty((2, links), np.float32)
    point = Point(rows[0], rows[1], rows[2], rows[3], rows[4])
    rough_point = Point(single[0], rows[1], rows[2], rows[3], single[1])
    # Each holds a state, and the step that the fixed point asks for there. The prices matter only below rate 1.
    size = 2 * links if idle_slots > 0 else links
    trial, accepted, history = np.empty((2, size)), np.empty((2, size)), np.empty((_MEMORY, 2, size))
    system = np.empty((_MEMORY, _MEMORY + 1))
    for i in range(links):
        point.activity[i], point.last_price[i] = best[0, i], best[4, i]
    least = accepted_value = accepted_norm = math.inf
    bound, steps, remembered, shortening = 0.0, 0, 0, 1.0
    exact = was_exact = len(rough) == 0
    for done in range(1, passes + 1):
        exact |= done == passes
        for i in range(links):
            point.price[i], rough_point.price[i], rough_point.activity[i] = LEAST_PRICE, 0, point.activity[i]
        if exact:
            price_rows(harm, columns, far, clear, weight, idle_slots, first, point)
        else:
            price_rows(rough, None, None, clear, weight, idle_slots, first, rough_point)
            for i in range(links):
                point.price[i] += rough_point.price[i]
        value, lower = value_and_bound(weight, idle_slots, point)
        if exact:
            bound = max(bound, lower)
            if value < least or least == math.inf:
                least = value
                _copy(rows, best)
            if least - bound <= tol * least < math.inf:
                return least, bound, done
        elif not value - lower < math.inf:
            exact = True
            continue

        norm = _write_step(weight, idle_slots, pole, point, steps == 0, trial)
        if idle_slots == 0:
            improved = value <= accepted_value * (1 + (1e-13 if exact else _ROUGH_NOISE))
        else:
            improved = norm <= 4 * accepted_norm or (steps == 1 and norm < math.inf)
        comparable = steps > 0 and exact == was_exact
        if comparable and not improved:
            remembered, shortening = 0, shortening / 2
        else:
            if comparable and steps >= size // links:  # The first step had no prices to go by.
                _subtract(trial, accepted, history[remembered % _MEMORY])
                remembered += 1
            _copy(trial, accepted)
            accepted_value, accepted_norm, shortening = value, norm, 1.0
        steps, was_exact = steps + 1, exact
        exact |= value - lower <= max(8 * tol, _ROUGH_GAP) * value or norm < links * _ROUGH_STEP**2
        exact |= steps >= _ROUGH_PASSES
        _extrapolate(history, min(remembered, _MEMORY), accepted, damping * shortening, system, trial[0])
        _move_to(trial[0], pole, accepted, shortening == 1, point)
    return least, bound, passes


@inner_kernel
def _write_step(
    weight: np.ndarray, idle_slots: float, pole: np.ndarray, point: Point, fresh: bool, trial: np.ndarray
) -> float:
    """Write the step towards each link's best response, and a `fresh` state too. Returns the step's squared length.

    The state is ``log(x / (1 - pole x))``, then ``log s``. A pole of zero is fastest. With each sender's worst harm
    as its pole, the iteration copes with a link that must send nearly always while it all but silences another.
    """
    activity, _, success, _, price = point
    links, state, step, norm = len(weight), trial[0], trial[1], 0.0
    for i in range(links):
        if fresh:
            state[i] = math.log(activity[i] / (1 - pole[i] * activity[i]))
        wanted = math.sqrt(weight[i] / (success[i] * price[i])) / (1 - pole[i] * activity[i])
        step[i] = math.log(min(wanted, 1 / (1 - pole[i] + idle_slots * success[i]))) - state[i]
    for k in range(links, len(state)):
        if fresh:
            state[k] = math.log(price[k - links])
        step[k] = math.log(price[k - links]) - state[k]
    for k in range(len(step)):
        norm += step[k] ** 2
    return norm


@inner_kernel
def _move_to(state: np.ndarray, pole: np.ndarray, accepted: np.ndarray, eager: bool, point: Point) -> None:
    """Set the point from the state. If `eager`, a link that wants to send always and nearly does is put at 1."""
    for i in range(len(pole)):
        top = -math.log(1 - pole[i]) if pole[i] > 0 else 0.0
        if state[i] >= top or (eager and state[i] > top - 1e-3 and accepted[0, i] + accepted[1, i] >= top):
            state[i], point.activity[i] = top, 1.0
        else:
            point.activity[i] = min(1.0, 1 / (math.exp(-state[i]) + pole[i]))
    for k in range(len(pole), len(state)):
        point.last_price[k - len(pole)] = math.exp(state[k])


@inner_kernel
def _extrapolate(
    history: np.ndarray, depth: int, accepted: np.ndarray, damping: float, system: np.ndarray, out: np.ndarray
) -> None:
    """Anderson's step: mix the last `depth` moves so as to cancel most of the accepted step, by least squares."""
    for a in range(depth):
        for b in range(depth + 1):
            other, total = history[b, 1] if b < depth else accepted[1], 0.0
            for k in range(len(out)):
                total += history[a, 1, k] * other[k]
            system[a, b] = total
        system[a, a] = system[a, a] * (1 + 1e-9) + 1e-300
    for a in range(depth):  # The normal equations are positive definite, so elimination needs no pivoting.
        for b in range(depth):
            factor = system[b, a] / system[a, a] if a != b else 0.0
            for c in range(depth + 1):
                system[b, c] -= factor * system[a, c]
    for k in range(len(out)):
        out[k] = accepted[0, k] + damping * accepted[1, k]
    for a in range(depth):
        mix = system[a, depth] / system[a, a]
        for k in range(len(out)):
            out[k] -= mix * (history[a, 0, k] + damping * history[a, 1, k])


@inner_kernel
def _copy(rows: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            out[row, k] = rows[row, k]


@inner_kernel
def _subtract(rows: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            out[row, k] = rows[row, k] - others[row, k]
