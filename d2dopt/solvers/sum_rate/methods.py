"""SumRate's methods. Each runs one algorithm on the problem's table, and proposes a mask or shares of full power."""

import numpy as np

from d2dopt import checks
from d2dopt.formulations.schedule import Schedule, from_radios
from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal
from d2dopt.solvers.sum_rate import channels
from d2dopt.solvers.sum_rate import wmmse as least_error
from d2dopt.solvers.sum_rate.large_table import AnyTable
from d2dopt.solvers.sum_rate.on_off import baselines
from d2dopt.solvers.sum_rate.on_off import search as on_off
from d2dopt.solvers.sum_rate.on_off.prove import prove
from d2dopt.solvers.sum_rate.power import search as powers
from d2dopt.solvers.sum_rate.power.auto import optimise
from d2dopt.solvers.sum_rate.power.bounds import lone_bound
from d2dopt.solvers.sum_rate.prune import prune
from d2dopt.solvers.sum_rate.tables import table_of
from d2dopt.solvers.sum_rate.verify import decode

_MOST_STEPS = 1_000_000


def auto(problem: SumRate, options: Options) -> Proposal:
    """Local search for the answer, and branch and bound for the proof."""
    table, start, budget = table_of(problem), _start(problem, options), options.budget
    if problem.power_control:
        starts = _starts(problem, table, start, options)
        table = _for_a_proof(problem, table, starts[0])
        answer, bound, _ = optimise(table, budget, options.seed, 0.99 * options.tol, starts=starts)
    else:
        start = _on_off_start(problem, table, start, options)
        ceiling = lone_bound(table) if problem.network.spectrum else np.inf  # It counts each link on one channel only.
        answer, bound = prove(_for_a_proof(problem, table, start), budget, options.seed, start, options.tol)
        bound = min(bound, ceiling)
    return Proposal(_proposed(problem, answer), bound, stopped=budget.left < np.inf)


def search(problem: SumRate, options: Options, *, effort: int = 1) -> Proposal:
    """Local search with no proof. `effort` multiplies its length."""
    table, start, effort = table_of(problem), _start(problem, options), checks.whole("effort", effort, at_least=1)
    if problem.power_control:
        answer = powers.search(table, options.budget, options.seed, _starts(problem, table, start, options), 3 * effort)
    else:
        answer = on_off.search(
            table, options.budget, options.seed, _on_off_start(problem, table, start, options), effort
        )
    return _unproved(problem, answer, options)


def fplinq(problem: SumRate, options: Options, *, steps: int = 100) -> Proposal:
    steps = checks.whole("steps", steps, at_most=_MOST_STEPS)
    return _unproved(
        problem, baselines.fplinq(_baseline_table(problem, options, exact=True), options.budget, steps), options
    )


def wmmse(problem: SumRate, options: Options, *, steps: int = 100) -> Proposal:
    """Without power control, its amplitudes are rounded at one half, as those of `fplinq` are."""
    table = _baseline_table(problem, options, exact=True)
    shares = least_error.wmmse(table, options.budget, checks.whole("steps", steps, at_most=_MOST_STEPS))
    return _unproved(problem, shares if problem.power_control else prune(table, shares > 0.25), options)


def itlinq(problem: SumRate, options: Options, *, eta: float = 0.7, margin_db: float = 12.0) -> Proposal:
    eta, margin_db = checks.number("eta", eta, at_least=0, at_most=1), _level("margin_db", margin_db)
    return _unproved(
        problem,
        baselines.itlinq(_baseline_table(problem, options), options.budget, options.seed, eta, margin_db),
        options,
    )


def flashlinq(problem: SumRate, options: Options, *, threshold_db: float = 3.0) -> Proposal:
    threshold_db = _level("threshold_db", threshold_db)
    return _unproved(
        problem,
        baselines.flashlinq(_baseline_table(problem, options), options.budget, options.seed, threshold_db),
        options,
    )


def greedy(problem: SumRate, options: Options) -> Proposal:
    return _unproved(problem, baselines.greedy(_baseline_table(problem, options), options.budget), options)


def _start(problem: SumRate, options: Options) -> np.ndarray | None:
    if options.start is None:
        return None
    shares = decode(problem, options.start, "start")[0]
    return shares if problem.power_control else shares > 0


def _starts(problem: SumRate, table: AnyTable, start: np.ndarray | None, options: Options) -> list[np.ndarray]:
    """The user's start, and a schedule at full power, so that power control does no worse than on and off."""
    budget = options.budget.part(0.3)
    schedule = on_off.search(
        table, budget, options.seed, _on_off_start(problem, table, None, options._replace(budget=budget))
    )
    starts = [schedule.astype(float)] + ([] if start is None else [start])
    if (count := len(problem.network.radio_channels)) == 1:
        return starts
    return [channels.first_answer(table, count, True, starts, options.budget.part(0.6), options.seed)]


def _on_off_start(problem: SumRate, table: AnyTable, start: np.ndarray | None, options: Options) -> np.ndarray | None:
    if (count := len(problem.network.radio_channels)) == 1:
        return start
    starts = [] if start is None else [start.astype(float)]
    return channels.first_answer(table, count, False, starts, options.budget.part(0.8), options.seed) > 0


def _for_a_proof(problem: SumRate, table: AnyTable, start: np.ndarray | None) -> AnyTable:
    if (spectrum := problem.network.spectrum) and spectrum.equal and not problem.network.cellular.users:
        return channels.without_mirror_images(table, len(spectrum.paths), np.asarray(start) > 0)
    return table


def _baseline_table(problem: SumRate, options: Options, exact: bool = False) -> AnyTable:
    """The baselines' papers know one channel. So the links are given theirs first, and each is then scheduled."""
    table, count = table_of(problem, exact), len(problem.network.radio_channels)
    return table if count == 1 else channels.assigned(table, count, options.budget.part(0.4))


def _proposed(problem: SumRate, answer: np.ndarray) -> np.ndarray | Schedule:
    if problem.network.spectrum is None:
        return answer
    return from_radios(problem, Schedule(problem.spread, problem.spread.links[answer > 0], answer[answer > 0] * 1.0))


def _unproved(problem: SumRate, answer: np.ndarray, options: Options) -> Proposal:
    return Proposal(_proposed(problem, answer), stopped=options.budget.exhausted)


def _level(name: str, decibels: float) -> float:
    return checks.number(name, decibels, at_least=-300, at_most=300)
