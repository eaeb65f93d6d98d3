"""The one place that runs HiGHS on a Pyomo model."""

import math
import threading
from typing import Any, NamedTuple

from d2dopt import interrupts
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import SolverError

_NODES_PER_WORK = 200

# Pyomo redirects the process's output while it solves, and two threads doing so hang.
_ONE_AT_A_TIME = threading.Lock()


class Outcome(NamedTuple):
    solved: bool  # Whether the model's variables now hold a solution.
    bound: float
    stopped: bool


def maximise(model: Any, options: Options, warm: bool) -> Outcome:
    """Solve a feasible MILP within the budget, starting from its variables' values if `warm`."""
    import highspy
    from pyomo.contrib.solver.common.results import TerminationCondition
    from pyomo.contrib.solver.solvers.highs import Highs

    stopped_early = {
        TerminationCondition.convergenceCriteriaSatisfied: False,
        TerminationCondition.maxTimeLimit: True,
        TerminationCondition.iterationLimit: True,
    }
    budget, settings = options.budget, {"random_seed": options.seed % 2**31}
    if budget.work_left < math.inf:
        settings["mip_max_nodes"] = math.ceil(min(max(budget.work_left, 0.0) * _NODES_PER_WORK, 2**30))
    with _ONE_AT_A_TIME:
        solver = Highs()
        solver.set_instance(model)
        if budget.exhausted:
            return Outcome(False, math.inf, True)
        highspy.Highs.resetGlobalScheduler(True)  # Or a thread count other than the process's first one fails.
        result = solver.solve(
            model,
            load_solutions=False,
            raise_exception_on_nonoptimal_result=False,
            rel_gap=options.tol / 2,
            abs_gap=0.0,
            threads=options.threads,
            time_limit=max(0.95 * budget.seconds_left, 0.0) if budget.deadline < math.inf else None,
            warmstart_discrete_vars=warm,
            solver_options=settings,
            auto_updates=dict.fromkeys(solver.config.auto_updates, False),
        )
    interrupts.check()
    if result.termination_condition not in stopped_early:
        raise SolverError(f"HiGHS ended with {result.termination_condition.name}; try the method 'auto'")
    budget.spend(max(getattr(result.extra_info, "mip_node_count", 1), 1) / _NODES_PER_WORK)
    if solved := result.incumbent_objective is not None:
        result.solution_loader.load_vars()
    bound = math.inf if result.objective_bound is None else result.objective_bound
    return Outcome(solved, bound if math.isfinite(bound) else math.inf, stopped_early[result.termination_condition])
