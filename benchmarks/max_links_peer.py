"""The peer for MaxLinks: OR-Tools CP-SAT on a pruned and scaled model, the fastest general solver that we have tried.

It is what a skilled user would write without d2dopt, except that it reads its shares from the problem. That is faster
than computing them with NumPy, so the comparison errs in the peer's favour.
"""

import math
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

import d2dopt as d2d

_BUDGET = 10**6  # CP-SAT needs integers. Shares round up, so its schedules are feasible.
_WEIGHT_UNIT = 1e-4


class Answer(NamedTuple):
    objective: float
    bound: float
    proved: bool


def cpsat(problem: d2d.MaxLinks, time_limit: float = 60.0, workers: int = 1) -> Answer:
    terms = problem.terms
    if not len(terms.links):
        return Answer(0.0, 0.0, True)
    senders, sender_of = np.unique(terms.links[:, 0], return_inverse=True)
    share = problem.sender_shares(terms, senders)
    share[np.arange(len(share)), sender_of] = 0.0
    share[senders == terms.links[:, 1:]] = np.inf

    model = cp_model.CpModel()
    on = np.array([model.new_bool_var("") for _ in terms.links])
    sending = np.array([model.new_bool_var("") for _ in senders])

    def within_budget(shares: np.ndarray) -> cp_model.Constraint:
        bearable = shares <= 1
        units = np.ceil(shares[bearable] * _BUDGET).astype(int).tolist()
        return model.add(cp_model.LinearExpr.weighted_sum(sending[bearable].tolist(), units) <= _BUDGET)

    for column, variable in enumerate(sending):
        model.add(sum(on[sender_of == column]) == variable)
    for device in np.unique(terms.links):
        model.add_at_most_one(on[(terms.links == device).any(axis=1)].tolist())
    for variable, shares in zip(on, share, strict=True):
        model.add_bool_and([~other for other in sending[shares > 1]]).only_enforce_if(variable)
        within_budget(shares).only_enforce_if(variable)
    for shares in problem.cellular_share[:, senders]:
        within_budget(shares)
    unit = 1.0 if problem.weights is None else _WEIGHT_UNIT
    model.maximize(cp_model.LinearExpr.weighted_sum(on.tolist(), np.rint(terms.weight / unit).astype(int).tolist()))

    solver = cp_model.CpSolver()
    solver.parameters.num_workers = workers
    solver.parameters.max_time_in_seconds = time_limit
    solver.parameters.linearization_level = 2
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return Answer(0.0, math.inf, False)
    return Answer(solver.objective_value * unit, solver.best_objective_bound * unit, status == cp_model.OPTIMAL)
