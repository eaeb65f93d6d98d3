"""Running HiGHS so that no bound rests on its tolerances, and the user's own solves and output are left alone."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

import numpy as np

from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import SolverError

Value = TypeVar("Value")

_NODES_PER_WORK = 200
_GRID, _TOLERANCE = 2.0**-16, 1e-9


class Outcome(NamedTuple):
    solved: bool  # Whether the model's variables now hold a solution.
    bound: float
    stopped: bool


def in_own_thread(run: Callable[[], Value], budget: Budget | None = None) -> Value:
    """Call HiGHS on a new thread, and raise `TimeoutError`, without waiting for it, if `budget` runs out of time.

    HiGHS keeps a pool of workers for each calling thread. A pool that we share breaks the next solve that asks for
    another size, and hangs in a forked child.
    """
    import highspy

    pool, budget = ThreadPoolExecutor(1), budget or Budget()
    running = pool.submit(run)
    pool.submit(highspy.Highs.resetThreadScheduler, False)
    pool.shutdown(wait=False)
    while not wait([running], 0.02).done:
        budget.require_time()
    return running.result()


def maximise(model: Any, options: Options, warm: bool) -> Outcome:
    """Solve a feasible Pyomo model in binaries, from its variables' values if `warm`, or raise `TimeoutError`.

    The rows are loosened a little, so the bound is safe and the solution must be checked.
    """
    import highspy

    budget, solver, status = options.budget, highspy.Highs(), highspy.HighsModelStatus
    solver.silent()
    variables = _hand_over(model, solver, budget)
    if warm:
        start = np.array([variable.value for variable in variables], float)
        solver.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
    settings = {
        "random_seed": options.seed % 2**31,
        "threads": options.threads,
        "mip_rel_gap": options.tol / 2,
        "mip_abs_gap": 0.0,
        "mip_feasibility_tolerance": _TOLERANCE,
        "mip_max_nodes": math.ceil(min(max(budget.work_left, 0.0) * _NODES_PER_WORK, 2**30)),
        "time_limit": max(0.9 * budget.seconds_left, 0.0),
    }
    for name, value in settings.items():
        solver.setOptionValue(name, value)
    solver.HandleUserInterrupt = True
    try:
        in_own_thread(solver.run, budget)
    finally:
        solver.cancelSolve()
    ending, info = solver.getModelStatus(), solver.getInfo()
    if ending not in (status.kOptimal, status.kTimeLimit, status.kSolutionLimit):
        raise SolverError(f"HiGHS ended with {solver.modelStatusToString(ending)!r}; try the method 'auto'")
    budget.spend(max(info.mip_node_count, 1) / _NODES_PER_WORK)
    if solved := info.primal_solution_status == highspy.kSolutionStatusFeasible:
        for variable, value in zip(variables, solver.getSolution().col_value, strict=True):
            variable.set_value(round(value), skip_validation=True)
    bound = info.mip_dual_bound + 1e3 * _TOLERANCE
    return Outcome(solved, bound if math.isfinite(bound) else math.inf, ending != status.kOptimal)


def _hand_over(model: Any, solver: Any, budget: Budget) -> list[Any]:
    """Give HiGHS the model, and return its variables in HiGHS's order. Every row is an upper limit or in integers.

    Pyomo's own interface redirects the whole process's output, hangs when two threads use it, and cannot be stopped.
    """
    import highspy
    import pyomo.environ as pyo
    from pyomo.repn import generate_standard_repn

    variables = list(model.component_data_objects(pyo.Var))
    column, count = {id(variable): at for at, variable in enumerate(variables)}, len(variables)

    def sparse(expression: Any) -> tuple[np.ndarray, np.ndarray, float]:
        budget.require_time()
        terms = generate_standard_repn(expression, quadratic=False)
        columns = np.fromiter(map(column.__getitem__, map(id, terms.linear_vars)), np.int32)
        return columns, np.array(terms.linear_coefs, float), terms.constant

    solver.addVars(count, np.array([variable.lb for variable in variables], float), np.ones(count))
    solver.changeColsIntegrality(count, np.arange(count, dtype=np.int32), np.ones(count, np.uint8))
    columns, weights, _ = sparse(model.objective.expr)
    solver.changeColsCost(len(columns), columns, weights)
    solver.changeObjectiveSense(highspy.ObjSense.kMaximize)
    rows = []
    for row in model.component_data_objects(pyo.Constraint):
        lower, body, upper = row.to_bounded_expression(evaluate_bounds=True)
        columns, coefficients, constant = sparse(body)
        limits = -math.inf if lower is None else lower - constant, upper - constant
        rows.append((*limits, len(columns), columns, coefficients))
    lower, upper, sizes, columns, coefficients = map(np.hstack, zip(*rows, strict=True))
    starts = np.cumsum(sizes) - sizes
    # On a grid, with each limit between two of its points, no choice of binaries comes near a limit. One that does
    # can make HiGHS's presolve cut off the optimum. Rounding down only loosens a row.
    coefficients = np.floor(coefficients / _GRID) * _GRID
    upper = np.where(lower == upper, upper, (np.floor(upper / _GRID + 1e-3) + 0.5) * _GRID)
    solver.addRows(len(rows), lower, upper, len(columns), starts, columns, coefficients)
    return variables
