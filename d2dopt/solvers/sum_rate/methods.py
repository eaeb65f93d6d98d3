"""SumRate's methods. Each runs one algorithm on the problem's table, and proposes a mask or shares of full power."""

import numpy as np

from d2dopt import checks
from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal
from d2dopt.solvers.sum_rate import wmmse as least_error
from d2dopt.solvers.sum_rate.large_table import AnyTable
from d2dopt.solvers.sum_rate.on_off import baselines
from d2dopt.solvers.sum_rate.on_off import search as on_off
from d2dopt.solvers.sum_rate.on_off.prove import prove
from d2dopt.solvers.sum_rate.power import search as powers
from d2dopt.solvers.sum_rate.power.auto import optimise
from d2dopt.solvers.sum_rate.prune import prune
from d2dopt.solvers.sum_rate.tables import table_of
from d2dopt.solvers.sum_rate.verify import decode

_MOST_STEPS = 1_000_000


def auto(problem: SumRate, options: Options) -> Proposal:
    """Local search for the answer, and branch and bound for the proof."""
    table, start, budget = table_of(problem), _start(problem, options), options.budget
    if problem.power_control:
        answer, bound, _ = optimise(
            table, budget, options.seed, 0.99 * options.tol, starts=_starts(table, start, options)
        )
    else:
        answer, bound = prove(table, budget, options.seed, start, options.tol)
    return Proposal(answer, bound, stopped=budget.left < np.inf)


def search(problem: SumRate, options: Options, *, effort: int = 1) -> Proposal:
    """Local search with no proof. `effort` multiplies its length."""
    table, start, effort = table_of(problem), _start(problem, options), checks.whole("effort", effort, at_least=1)
    if problem.power_control:
        answer = powers.search(table, options.budget, options.seed, _starts(table, start, options), 3 * effort)
    else:
        answer = on_off.search(table, options.budget, options.seed, start, effort)
    return _unproved(answer, options)


def fplinq(problem: SumRate, options: Options, *, steps: int = 100) -> Proposal:
    steps = checks.whole("steps", steps, at_most=_MOST_STEPS)
    return _unproved(baselines.fplinq(table_of(problem, exact=True), options.budget, steps), options)


def wmmse(problem: SumRate, options: Options, *, steps: int = 100) -> Proposal:
    """Without power control, its amplitudes are rounded at one half, as those of `fplinq` are."""
    table = table_of(problem, exact=True)
    shares = least_error.wmmse(table, options.budget, checks.whole("steps", steps, at_most=_MOST_STEPS))
    return _unproved(shares if problem.power_control else prune(table, shares > 0.25), options)


def itlinq(problem: SumRate, options: Options, *, eta: float = 0.7, margin_db: float = 12.0) -> Proposal:
    eta, margin_db = checks.number("eta", eta, at_least=0, at_most=1), _level("margin_db", margin_db)
    return _unproved(baselines.itlinq(table_of(problem), options.budget, options.seed, eta, margin_db), options)


def flashlinq(problem: SumRate, options: Options, *, threshold_db: float = 3.0) -> Proposal:
    threshold_db = _level("threshold_db", threshold_db)
    return _unproved(baselines.flashlinq(table_of(problem), options.budget, options.seed, threshold_db), options)


def greedy(problem: SumRate, options: Options) -> Proposal:
    return _unproved(baselines.greedy(table_of(problem), options.budget), options)


def _start(problem: SumRate, options: Options) -> np.ndarray | None:
    if options.start is None:
        return None
    shares = decode(problem, options.start, "start")[0]
    return shares if problem.power_control else shares > 0


def _starts(table: AnyTable, start: np.ndarray | None, options: Options) -> list[np.ndarray]:
    """The user's start, and a schedule at full power, so that power control does no worse than on and off."""
    schedule = on_off.search(table, options.budget.part(0.3), options.seed)
    return [schedule.astype(float)] + ([] if start is None else [start])


def _unproved(answer: np.ndarray, options: Options) -> Proposal:
    return Proposal(answer, stopped=options.budget.exhausted)


def _level(name: str, decibels: float) -> float:
    return checks.number(name, decibels, at_least=-300, at_most=300)
