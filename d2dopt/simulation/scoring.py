"""Scoring a policy by simulation, for `compare`."""

from typing import Any

from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.simulation.simulate import ThresholdAccess, simulate
from d2dopt.solvers.delivery import Delivery


def sees_ages(answer: Any) -> bool:
    return callable(answer) or isinstance(answer, ThresholdAccess)


def simulated(problem: MinAge, policy: Any, slots: int, seed: int) -> Delivery:
    run = simulate(problem, policy, slots, seed=seed)
    return Delivery(run, problem.objective_at(run.throughput, run.age), {})
