"""The MinAge objective as a differentiable torch function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from d2dopt.formulations.min_age import MinAge
from d2dopt.formulations.policy import Policy
from d2dopt.learned.inputs import problems_of_kind


def age_objective(
    problems: Sequence[MinAge], probabilities: torch.Tensor | Sequence[torch.Tensor], *, log: bool = False
) -> torch.Tensor:
    """The objective of each problem under its access probabilities, as a tensor of shape ``(len(problems),)``.

    `probabilities` has shape ``(problems, links)``, or is a list of one tensor per problem where sizes differ. Each
    problem has its own arrival rate, age weight and link weights. The value is `Policy.objective`, at the congested
    fixed point, and the gradient is the implicit one through that point. Both are computed in float64 on the CPU, and
    come back with the input's dtype and device. There is no second derivative.

    Train on ``log=True``: under a poor policy the objective itself passes the range of float32.
    """
    problems = problems_of_kind(MinAge, problems, "age_objective")
    rows = list(probabilities)
    if not all(isinstance(row, torch.Tensor) and row.is_floating_point() for row in rows):
        raise TypeError("probabilities must be a floating-point tensor, or a list of one per problem")
    if not rows or len(rows) != len(problems):
        raise ValueError(f"probabilities must have one row per problem ({len(problems)}), got {len(rows)}")
    for number, (problem, row) in enumerate(zip(problems, rows, strict=True)):
        if row.shape != (len(problem.links),):
            raise ValueError(f"probabilities[{number}] must have shape ({len(problem.links)},), got {tuple(row.shape)}")
    return torch.stack([_Objective.apply(row, problem, log) for problem, row in zip(problems, rows, strict=True)])


class _Objective(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, probabilities: torch.Tensor, problem: MinAge, log: bool) -> torch.Tensor:
        context.policy, context.log = Policy(problem, probabilities.detach().cpu().double().numpy()), log
        value = context.policy.objective
        return probabilities.new_tensor(np.log(value) if log else value)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        policy = context.policy
        gradient = policy.gradient / policy.objective if context.log else policy.gradient
        return upstream * upstream.new_tensor(gradient), None, None
