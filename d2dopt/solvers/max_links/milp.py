"""The big-M model on HiGHS, which alone supplies the proof."""

import math
from typing import NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.formulations.big_m import Model, active_links, build_model, linear, model_entries
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.solvers.highs import maximise
from d2dopt.solvers.max_links.bounds import device_bound
from d2dopt.solvers.max_links.exact.node import Node
from d2dopt.solvers.max_links.exact.tree import MAX_LINKS, Tree
from d2dopt.solvers.max_links.incumbent import common_step, rounded_down
from d2dopt.solvers.max_links.pursue import anneal
from d2dopt.solvers.max_links.search import filled, first_incumbent, starting_schedule
from d2dopt.solvers.max_links.verify import all_fit, decode, smallest_clash
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

_SECONDS_PER_ENTRY = 6e-6  # To build a coefficient in Pyomo, hand it to HiGHS and presolve it, past any time limit.


class _Presolved(NamedTuple):
    """Positions are among the problem's candidates."""

    positions: np.ndarray  # The links left for the model.
    start: np.ndarray
    bound: float = math.inf
    on: np.ndarray = np.empty(0, np.int64)
    cuts: tuple[tuple[np.ndarray, np.ndarray, float], ...] = ()  # Positions, coefficients and a limit.


def milp(problem: MaxLinks, options: Options, *, strengthen: bool = True) -> Proposal:
    """With `strengthen`, the model gets clique rows, a start from annealing, and the presolve and cuts of ``auto``."""
    terms = problem.terms
    if checks.instance("strengthen", strengthen, bool):
        presolved = _presolve(problem, options)
    else:
        presolved = _Presolved(np.arange(len(terms.links)), starting_schedule(problem, options))
    best, kept = presolved.start, terms.take(presolved.positions)
    bound, scale = min(presolved.bound, device_bound(problem)), float(kept.weight.max(initial=0.0))
    if not scale:
        return Proposal(terms.links[best], 0.0)
    if model_entries(kept) * _SECONDS_PER_ENTRY > options.budget.seconds_left:
        return Proposal(filled(problem, best), bound, stopped=True)

    # HiGHS's tolerances are absolute, so the weights are brought to a size that makes them negligible.
    step = common_step(kept.weight[kept.weight > 0])
    unit = step or scale / 1e3
    model = build_model(problem, kept._replace(weight=kept.weight / unit), strengthen)
    _add_presolve(model, problem, presolved)
    while True:
        _set_start(model, terms.links[best])
        outcome = maximise(model, options, warm=len(best) > 0)
        bound = min(bound, rounded_down(outcome.bound * unit, step) if outcome.bound < math.inf else math.inf)
        found = active_links(model) if outcome.solved else terms.links[best]
        best = max(best, decode(problem, found, "HiGHS's answer")[0], key=lambda chosen: terms.weight[chosen].sum())
        if outcome.stopped:
            return Proposal(filled(problem, best), bound, stopped=True)
        if all_fit(problem, problem.locate(found)):
            return Proposal(terms.links[best], bound)
        # HiGHS accepts rows that are broken by a millionth. Cut that answer off and go again.
        clash = smallest_clash(problem, problem.locate(found))
        _add_cut(model, problem, clash, np.ones(len(clash)), len(clash) - 1)


def _presolve(problem: MaxLinks, options: Options) -> _Presolved:
    """Keeps a schedule that is at least as good as any, so that HiGHS's bound holds for the whole problem."""
    incumbent, complete = first_incumbent(problem, options)
    table, budget = incumbent.table, options.budget.part(0.5)
    anneal(incumbent, 200, budget.part(0.5), options.seed, threads=1)
    start = incumbent.positions
    if not complete:
        return _Presolved(np.arange(len(problem.terms.links)), start)
    if len(table.weight) > MAX_LINKS or not incumbent.heaviest:
        return _Presolved(table.positions, start)
    steps = Tree(incumbent, options.seed).tighten_root(incumbent.value)
    try:
        while not budget.exhausted:
            budget.spend(next(steps))
    except StopIteration as finished:
        root: Node = finished.value
        free, rows = table.positions[root.links], root.rows
        spans = zip(rows.start[:-1], rows.start[1:], rows.limit.tolist(), rows.idle, strict=True)
        cuts = tuple((free[rows.link[a:b]], rows.coefficient[a:b], limit) for a, b, limit, idle in spans if idle >= 0)
        on = table.positions[root.chosen]
        return _Presolved(np.union1d(free, on), start, incumbent.bound, on, cuts)
    return _Presolved(table.positions, start, incumbent.bound)


def _add_presolve(model: Model, problem: MaxLinks, presolved: _Presolved) -> None:
    import pyomo.environ as pyo

    model.cuts = pyo.ConstraintList()
    for cut in presolved.cuts:
        _add_cut(model, problem, *cut)
    for sender, receiver in problem.terms.links[presolved.on].tolist():
        model.x[sender, receiver].setlb(1)


def _add_cut(model: Model, problem: MaxLinks, positions: np.ndarray, coefficients: np.ndarray, limit: float) -> None:
    if len(positions):
        variables = [model.x[sender, receiver] for sender, receiver in problem.terms.links[positions].tolist()]
        model.cuts.add(linear(coefficients, variables) <= limit)


def _set_start(model: Model, links: np.ndarray) -> None:
    on, sending = set(map(tuple, links.tolist())), set(links[:, 0].tolist())
    for link, x in model.x.items():
        x.set_value(int(link in on), skip_validation=True)
    for sender, y in model.y.items():
        y.set_value(int(sender in sending))
