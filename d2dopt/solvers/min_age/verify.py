"""Checking any proposed policy, and lowering it if it risks collapse."""

from typing import Any

import numpy as np

from d2dopt import checks
from d2dopt.formulations.min_age import MinAge
from d2dopt.formulations.policy import Policy
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal, Verified


def verify_policy(problem: MinAge, proposal: Proposal, options: Options) -> Verified:
    proposed = as_probabilities(problem, proposal.answer, "the method's answer")
    policy, repairs = Policy(problem, proposed.clip(0, 1), threads=options.threads), []
    if clipped := np.count_nonzero(policy.probabilities != proposed):
        repairs.append(f"clipped {clipped} of {len(proposed)} probabilities to between 0 and 1")
    valid = policy.probabilities
    while policy.backed_off is not None:
        policy = Policy(problem, policy.backed_off, threads=options.threads)
    if lowered := np.count_nonzero(policy.probabilities < valid):
        repairs.append(f"lowered {lowered} of {len(proposed)} probabilities, which risked congestion collapse")
    objective, bound = policy.objective, proposal.bound
    if bound is not None:
        # A bound over a verified policy is wrong, unless by rounding.
        bound = min(float(bound), objective) if bound <= objective * (1 + 1e-9) else None
    return Verified(policy, objective, bound, tuple(repairs))


def as_probabilities(problem: MinAge, answer: Any, source: str) -> np.ndarray:
    """One finite number per link, from a policy, a scalar or an array."""
    values = checks.finite(source, answer.probabilities if isinstance(answer, Policy) else answer)
    return checks.one_each(source, values, len(problem.links), "link")
