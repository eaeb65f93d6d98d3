"""A stationary policy, and the ages and throughputs that it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.formulations.congestion import Congestion
from d2dopt.formulations.mean_field import activity_at, congested_success, fitted_field, near_field
from d2dopt.formulations.min_age import MinAge

_COLLAPSE_FACTOR = 1.5  # How much a common cap on the probabilities must gain for a policy to count as congested.


@dataclass(frozen=True, eq=False, init=False)
class Policy:
    """Each link's probability of transmitting in a slot in which it holds a packet, and what follows from them.

    ``Policy(problem, probabilities)`` evaluates any policy: one probability for all links, or one each. At arrival
    rate 1 the figures are exact. Below it they are the mean-field model's, at the congested fixed point: the one that
    is reached from full buffers. Each is computed when first read; `threads` share that work on a large network.
    """

    problem: MinAge = field(repr=False)
    probabilities: np.ndarray
    threads: int = field(repr=False)

    def __init__(self, problem: MinAge, probabilities: ArrayLike, *, threads: int = 1) -> None:
        checks.instance("problem", problem, MinAge)
        values = checks.floats("probabilities", probabilities)
        checks.require("probabilities", values, (values >= 0) & (values <= 1), "between 0 and 1")
        vars(self).update(
            problem=problem,
            probabilities=problem.per_link("probabilities", values),
            threads=checks.whole("threads", threads, at_least=1, at_most=256),
        )

    @cached_property
    def success(self) -> np.ndarray:
        """Each link's chance that a transmission is received (the paper's mu)."""
        return congested_success(self.problem, self.probabilities, self.threads)

    @property
    def activity(self) -> np.ndarray:
        """The share of slots in which each link transmits."""
        return activity_at(self.probabilities, self.problem.idle_slots, self.success)

    @property
    def throughput(self) -> np.ndarray:
        """Each link's deliveries per slot."""
        return self.activity * self.success

    @property
    def age(self) -> np.ndarray:
        """Each link's mean age in slots. It is infinite for a link that never transmits."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self.throughput

    @property
    def mean_age(self) -> float:
        return self.problem.mean(self.age)

    @property
    def mean_throughput(self) -> float:
        return self.problem.mean(self.throughput)

    @property
    def objective(self) -> float:
        return self.problem.objective_at(self.throughput)

    @cached_property
    def collapse_risk(self) -> bool:
        """Whether full buffers could keep a real network congested. Never at arrival rate 1.

        It is true if some links can deadlock, or if one cap on all probabilities would lower the objective of a
        congested network by a factor of 1.5.
        """
        if self.problem.arrival_rate == 1:
            return False
        model, p = self.congestion, self.probabilities
        return bool(model.deadlocked(p, p > 0).any() or model.best_cap(p, 0 * p, _COLLAPSE_FACTOR)[0] < 1)

    @cached_property
    def congestion(self) -> Congestion:
        """The model behind `collapse_risk`, which `solve` also uses to repair a policy."""
        problem = self.problem
        field = fitted_field(problem, self.activity, self.success) if problem.harm.large else near_field(problem)
        return Congestion(problem, field)

    @cached_property
    def gradient(self) -> np.ndarray:
        """The derivative of the objective with respect to each probability. The objective must be finite."""
        problem, harm, throughput = self.problem, self.problem.harm.matrix, self.throughput
        if not np.isfinite(self.objective):
            raise ValueError("the gradient needs a finite objective, but a link that counts never delivers")
        # The derivative of the objective with respect to each link's throughput, the others' held still.
        direct = -(1 - problem.age_weight) * problem.weight / self.mean_throughput**2
        relative = direct * throughput
        if problem.age_weight > 0:
            age = np.where(problem.weight > 0, self.age, 0.0)
            relative = relative - problem.age_weight * problem.weight * age
            direct = direct - problem.age_weight * problem.weight * age * age
        exposure = harm / (1 - harm * self.activity)
        slope = direct * self.success - relative @ exposure
        if problem.arrival_rate < 1:
            # More success empties a link's buffer sooner, which lowers its activity and helps the others in turn.
            feedback = exposure.T * (problem.idle_slots * throughput * self.activity)
            slope = np.linalg.solve(np.eye(len(slope)) - feedback, slope)
        return slope / (1 + problem.idle_slots * self.probabilities * self.success) ** 2

    def table(self) -> dict[str, np.ndarray]:
        """Columns with a row per link: its sender's and receiver's numbers, its probability, age and throughput."""
        sender, receiver = self.problem.links.T
        figures = {"probability": self.probabilities, "age": self.age, "throughput": self.throughput}
        return {"sender": sender, "receiver": receiver} | figures

    def summary(self) -> list[str]:
        """The mean age and the mean throughput, as lines of text."""
        estimate = " (mean-field estimates)" if self.problem.arrival_rate < 1 else ""
        return [f"mean age: {self.mean_age:.5g} slots; mean throughput: {self.mean_throughput:.4g} per slot{estimate}"]

    def to_dict(self) -> dict[str, Any]:
        fields = ("mean_age", "mean_throughput", "collapse_risk", "probabilities", "age", "throughput")
        links, name = self.problem.links, self.problem.network.name
        names = [(name(sender), name(receiver)) for sender, receiver in links.tolist()]
        return {"links": links, "names": names} | {key: getattr(self, key) for key in fields}
