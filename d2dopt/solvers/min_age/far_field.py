"""The convex problem on a network too large for a matrix.

The iteration runs on a sparse model. A scan of all pairs of links then gives the exact success and price at the
model's optimum, which yield the bound and refit the model. So the bound owes nothing to the model.
"""

from contextlib import closing

import numpy as np

from d2dopt.formulations.harm import Blocks
from d2dopt.formulations.mean_field import Field, fitted_field, near_field, success_at
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.min_age.fixed_point import (
    LEAST_PRICE,
    SECONDS_PER_ENTRY,
    Optimum,
    Point,
    minimise_age,
    price_rows,
    value_and_bound,
)
from d2dopt.solvers.options import Options

_MOST_SCANS = 40


def minimise_large_age(problem: MinAge, field: Field, activity: np.ndarray, options: Options) -> Optimum:
    """As `minimise_age`, from a first model `field`."""
    weight, idle_slots, bound, tol = problem.weight, problem.idle_slots, 0.0, options.tol
    for _ in range(_MOST_SCANS):
        point = minimise_age(problem, field, activity, tol / 100, options.budget).point
        if not (scanned := _scan(problem, point, options)):
            break
        exact, freedom = scanned
        value, lower = value_and_bound(weight, idle_slots, exact.activity, exact.success, freedom, exact.price)
        bound, activity, field = max(bound, lower), point.activity, _refit(problem, exact, freedom, point.price)
        if value - bound <= tol * value:
            break
    return Optimum(point, bound, field)


def _scan(problem: MinAge, point: Point, options: Options) -> tuple[Point, np.ndarray] | None:
    """The exact point at the same activities, and its theta. ``None`` if the budget runs out first."""
    links = len(problem.links)
    success, freedom, price = np.empty(links), np.empty(links), np.full(links, LEAST_PRICE)

    def visit(blocks: Blocks) -> tuple[np.ndarray, int]:
        charged, entries = np.zeros(links), 0
        for first, block in blocks:
            terms = problem.clear, problem.weight, problem.idle_slots, first, point.activity, point.price
            price_rows(block, None, None, *terms, success, freedom, charged)
            entries += block.size
        return charged, entries

    with closing(problem.harm.scan(visit, options.threads)) as stripes:
        for charged, entries in stripes:
            if options.budget.exhausted:
                return None
            options.budget.spend(2 * SECONDS_PER_ENTRY * entries)
            price += charged
    return Point(point.activity, success, price), freedom


def _refit(problem: MinAge, exact: Point, freedom: np.ndarray, last_price: np.ndarray) -> Field:
    """The model whose success and price are both the exact ones at this point."""
    activity, weight = exact.activity, problem.weight
    field = fitted_field(problem, activity, exact.success)
    near_price, scratch = np.zeros(len(weight)), np.empty((2, len(weight)))
    clear = problem.clear * exact.success / success_at(near_field(problem), activity)
    price_rows(
        *near_field(problem)._replace(clear=clear),
        weight,
        problem.idle_slots,
        0,
        activity,
        last_price,
        *scratch,
        near_price,
    )
    exposure = np.asarray(field.far)[0].clip(min=0)
    stake = weight * (freedom / activity + 1 - freedom) / exact.success
    loudness = (exact.price - near_price).clip(min=0) / (stake @ exposure + LEAST_PRICE)
    return field._replace(far=np.array([exposure, loudness]), clear=clear * np.exp(exposure * (loudness @ activity)))
