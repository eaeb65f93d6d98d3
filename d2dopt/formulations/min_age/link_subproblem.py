"""One link's best probability with full buffers and the others held still, as a CVXPY problem."""

import threading
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from d2dopt.formulations.min_age.problem import MinAge

_CVXPY_LOCK = threading.Lock()  # CVXPY keeps global state while it compiles.


class LinkTerms(NamedTuple):
    """The objective as a function of one probability: ``sum(cost / (offset + slope * p))``.

    There is one term for each link's age and one for the mean throughput. Each denominator is 1 at the current ``p``.
    """

    cost: np.ndarray
    offset: np.ndarray
    slope: np.ndarray

    @classmethod
    def of(cls, problem: MinAge, probabilities: np.ndarray, success: np.ndarray, link: int) -> "LinkTerms":
        outage, now, throughput = problem.outage.by_sender[link], probabilities[link], probabilities * success
        change = -throughput * outage / (1 - outage * now)  # Of each link's throughput, per unit of p.
        change[link] = success[link]
        mean = problem.weight @ throughput
        cost, slope = np.zeros((2, len(outage) + 1))
        if problem.age_weight > 0:
            cost[:-1], slope[:-1] = problem.age_weight * problem.weight / throughput, change / throughput
        cost[-1], slope[-1] = (1 - problem.age_weight) / mean, problem.weight @ change / mean
        slope[cost == 0] = 0.0
        return cls(cost, 1 - slope * now, slope)

    def at(self, p: float) -> float:
        denominator = self.offset + self.slope * p
        return float(self.cost @ (1 / denominator)) if denominator.min() > 0 else np.inf


class LinkSubproblem:
    """Compiled once for all links of a problem. `model` is the CVXPY problem."""

    def __init__(self, links: int) -> None:
        with _CVXPY_LOCK:
            self._parameters = cost, offset, slope = [cp.Parameter(links + 1) for _ in LinkTerms._fields]
            self._p, epigraph = cp.Variable(), cp.Variable(links + 1)
            # Weighting inv_pos itself by a parameter would make CVXPY compile the problem anew for every link.
            terms = epigraph >= cp.inv_pos(offset + slope * self._p)
            self.model = cp.Problem(cp.Minimize(cost @ epigraph), [terms, self._p >= 0, self._p <= 1])

    def minimiser(self, terms: LinkTerms) -> float | None:
        """The solver's answer, which may be inaccurate, or ``None`` if it has none."""
        scaled = terms._replace(cost=terms.cost * (len(terms.cost) / terms.cost.sum()))
        with _CVXPY_LOCK:
            for parameter, value in zip(self._parameters, scaled, strict=True):
                parameter.value = value
            # Unlike `solve`, these steps neither warn nor raise when Clarabel struggles.
            data, chain, inverse = self.model.get_problem_data(cp.CLARABEL, enforce_dpp=True, solver_opts={})
            solution = chain.invert(chain.solve_via_data(self.model, data, solver_opts={}), inverse)
        found = solution.primal_vars.get(self._p.id)
        return None if found is None else float(np.clip(found, 0, 1).item())
