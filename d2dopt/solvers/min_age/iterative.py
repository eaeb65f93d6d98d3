"""The paper's minimiser: sweeps that give each link in turn its best probability."""

import numpy as np

from d2dopt import checks
from d2dopt.formulations.min_age.mean_field import dense_field, success_at
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.solvers.min_age.aloha import aloha
from d2dopt.solvers.min_age.preparation import on_contributing_links, prepared
from d2dopt.solvers.min_age.sweeps import Sweeper
from d2dopt.solvers.options import Budget, Options
from d2dopt.solvers.result import Proposal, SolverError

PAPER_SWEEPS = 20

_ROOT_TOL = 1e-9
_CVXPY_GAIN = 1e-9  # A sweep that gains a smaller share has reached the solver's accuracy.
_COMPILE_SECONDS, _STEP_SECONDS = 4e-8, 2e-5  # CVXPY's time per pair of links, and per link in each step.
_LARGEST_START = 1e150


def iterative(problem: MinAge, options: Options, *, subproblem: str = "cvxpy", sweeps: int = PAPER_SWEEPS) -> Proposal:
    """Up to `sweeps` sweeps from `start`, or from the best common probability.

    As in the paper, buffers are taken to be full, whatever the arrival rate. `subproblem` is ``"cvxpy"`` or ``"root"``.
    """
    if subproblem not in ("cvxpy", "root"):
        raise ValueError(f"subproblem must be 'cvxpy' or 'root', got {subproblem!r}")
    checks.whole("sweeps", sweeps)
    if subproblem == "cvxpy":
        import cvxpy  # noqa: F401  It loads slowly, and last would be too late to stop for the time limit.

    def run(part: MinAge, start: np.ndarray | None) -> Proposal:
        saturated = part.at(arrival_rate=1)
        saturated.outage.require_matrix()
        if start is None:
            start = aloha(saturated, options).answer
        if options.budget.exhausted or not prepared(saturated, options.budget, by_sender=True):
            return Proposal(start, stopped=True)
        if not saturated.objective_at(start * success_at(dense_field(saturated), start)) < _LARGEST_START:
            raise ValueError("start must let every link deliver, but its probabilities are too high for this network")
        if subproblem == "root":
            probabilities = Sweeper(saturated, options.budget).descend(start, sweeps, _ROOT_TOL)
            return Proposal(probabilities, stopped=options.budget.exhausted)
        return _sweep_with_cvxpy(saturated, start.copy(), sweeps, options.budget)

    return on_contributing_links(problem, options.start, run)


def _sweep_with_cvxpy(problem: MinAge, probabilities: np.ndarray, sweeps: int, budget: Budget) -> Proposal:
    from d2dopt.formulations.min_age.link_subproblem import LinkSubproblem, LinkTerms

    by_sender, links = problem.outage.by_sender, len(probabilities)
    if budget.seconds_left < _COMPILE_SECONDS * links**2:  # CVXPY cannot be stopped while it compiles.
        return Proposal(probabilities, stopped=True)
    subproblem = LinkSubproblem(links)
    for _ in range(sweeps):
        success, answered = success_at(dense_field(problem), probabilities), False
        before = problem.objective_at(probabilities * success)
        for link, now in enumerate(probabilities.copy()):
            if budget.exhausted or budget.seconds_left < _STEP_SECONDS * links:
                return Proposal(probabilities, stopped=True)
            budget.spend(5e-4 + 1e-5 * links)
            terms = LinkTerms.of(problem, probabilities, success, link)
            found = subproblem.minimiser(terms)
            answered |= found is not None
            # The true objective judges the step. An interior-point solver only comes close to the two ends.
            best = probabilities[link] = min(
                now, found or now, 1.0, 0.0 if problem.age_weight == 0 else now, key=terms.at
            )
            success *= (1 - by_sender[link] * best) / (1 - by_sender[link] * now)
        if not answered:
            raise SolverError("CVXPY solved no link's subproblem; try another start, or subproblem='root'")
        if problem.objective_at(probabilities * success) >= before * (1 - _CVXPY_GAIN):
            break
    return Proposal(probabilities)
