"""The best that we have for MinAge: the certified optimum or a local search, kept away from collapse."""

import numpy as np

from d2dopt.formulations.collapse import Guard
from d2dopt.formulations.mean_field import Field, near_field, success_at
from d2dopt.formulations.min_age import MinAge
from d2dopt.formulations.policy import Policy
from d2dopt.solvers.min_age.aloha import aloha
from d2dopt.solvers.min_age.far_field import minimise_large_age
from d2dopt.solvers.min_age.fixed_point import SECONDS_PER_ENTRY, Optimum, Point, minimise_age
from d2dopt.solvers.min_age.iterative import PAPER_SWEEPS
from d2dopt.solvers.min_age.sweeps import Sweeper
from d2dopt.solvers.min_age.useful import on_useful_links
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

_POLISH_SWEEPS = 100
_POLISH_TOL = 1e-5
_FLOOR_TOL = 1e-5  # Below rate 1, the optimum for full buffers is only a floor for the cap.
_CAP_GAIN = 1.01  # The stress model overrates congestion, so it must see this much gain to impose a cap.


def auto(problem: MinAge, options: Options) -> Proposal:
    return on_useful_links(problem, options.start, lambda useful, start: _solve(useful, start, options))


def _solve(problem: MinAge, start: np.ndarray | None, options: Options) -> Proposal:
    saturated = problem if problem.arrival_rate == 1 else problem.at(arrival_rate=1)
    searched = _search(saturated, start, options) if problem.age_weight < 1 else None
    field, tol = near_field(problem), options.tol if problem.arrival_rate == 1 else _FLOOR_TOL
    optimum = _least_age(saturated, field, _first_activity(problem, field, start), options._replace(tol=tol))
    safe = proposed = optimum.point.activity  # Whatever the arrival rate, it costs at most `idle_slots` more.
    if problem.arrival_rate < 1:
        optimum = _least_age(problem, optimum.field, 1 / (1 / safe + problem.idle_slots / 2), options)
        free = _probabilities_at(problem, optimum.point)
        proposed = _guarded(problem, optimum.field, free, safe, options)
    rivals = [] if start is None else [start]
    if searched is not None:
        rivals.append(searched)
        if problem.arrival_rate < 1:
            sweeper, floor = Sweeper(problem, options.budget), np.maximum(safe, searched)
            for origin in (proposed, searched):
                free = sweeper.descend(origin, _POLISH_SWEEPS, _POLISH_TOL)
                rivals.append(_guarded(problem, optimum.field, free, floor, options))
    if rivals:
        proposed = _best(problem, [proposed, *rivals], options)
    return Proposal(proposed, _bound(problem, optimum.bound), options.budget.exhausted)


def _first_activity(problem: MinAge, field: Field, start: np.ndarray | None) -> np.ndarray:
    """One over one plus the harm done, or the user's start if that is better."""
    guess = 1 / (1 + problem.harm.kept.done)
    if start is None:
        return guess
    return min(guess, start, key=lambda activity: problem.objective_at(activity * success_at(field, activity)))


def _least_age(problem: MinAge, field: Field, activity: np.ndarray, options: Options) -> Optimum:
    tol = max(options.tol / 4, 1e-14)  # Leaves room for the rounding of the final evaluation.
    if problem.harm.large:
        return minimise_large_age(problem, field, activity, options._replace(tol=tol))
    return minimise_age(problem, field, activity, tol, options.budget)


def _probabilities_at(problem: MinAge, point: Point) -> np.ndarray:
    """Taken from the price and not the activity, a probability of 1 comes out as exactly 1."""
    wanted_gap = np.sqrt(point.success * point.price / problem.weight)
    return 1 / np.maximum(1, wanted_gap - problem.idle_slots * point.success)


def _search(saturated: MinAge, start: np.ndarray | None, options: Options) -> np.ndarray:
    """The paper's sweeps, so that the result is never worse than theirs, and then a kick for every link."""
    sweeper = Sweeper(saturated, options.budget)
    found = sweeper.descend(aloha(saturated, options).answer, PAPER_SWEEPS, _POLISH_TOL)
    if start is not None:
        found = _best(saturated, [found, sweeper.descend(start, PAPER_SWEEPS, _POLISH_TOL)], options)
    found = sweeper.kick(found, np.random.default_rng(options.seed).permutation(len(found)))
    return sweeper.descend(found, _POLISH_SWEEPS, _POLISH_TOL)


def _guarded(problem: MinAge, field: Field, free: np.ndarray, safe: np.ndarray, options: Options) -> np.ndarray:
    """`free`, capped against collapse, but for no link under its `safe` probability."""

    def spend(entries: int) -> bool:
        options.budget.spend(SECONDS_PER_ENTRY * entries)
        return not options.budget.exhausted

    capped = Guard(problem, field, spend).capped(free, floor=safe, gain=_CAP_GAIN) if spend(0) else safe
    return capped if spend(0) else safe


def _best(problem: MinAge, candidates: list[np.ndarray], options: Options) -> np.ndarray:
    """The candidate of least objective that does not risk collapse, or else the first."""
    policies = [Policy(problem, p, threads=options.threads) for p in candidates]
    ranked = sorted(policies, key=lambda policy: policy.objective)
    return next((policy for policy in ranked if not policy.collapse_risk), policies[0]).probabilities


def _bound(problem: MinAge, least_age: float) -> float:
    """No policy beats the least age, nor the throughput that the links would have without interference."""
    if problem.age_weight == 1 and least_age > 0:
        return least_age
    alone = 1 / (problem.idle_slots + 1 / problem.clear)
    least_age = max(least_age, problem.mean(1 / alone))
    return problem.age_weight * least_age + (1 - problem.age_weight) / problem.mean(alone)
