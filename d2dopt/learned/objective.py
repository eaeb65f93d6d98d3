"""The MinAge objective as a differentiable torch function."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from d2dopt.formulations.min_age.policy import Policy
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.learned.inputs import problems_of_kind


def age_objective(
    problems: Sequence[MinAge], probabilities: torch.Tensor | Sequence[torch.Tensor], *, log: bool = False
) -> torch.Tensor:
    """The `MinAge` objective of each problem under its access probabilities, as a differentiable tensor.

    The value is `Policy.objective`, at the congested fixed point, and the gradient is the implicit one through that
    point. Both are computed in float64 on the CPU. There is no second derivative.

    Parameters
    ----------
    problems : sequence of MinAge
        Each has its own arrival rate, age weight and link weights.
    probabilities : Tensor of shape (problems, links), or a list of one Tensor of shape (links,) per problem
        Each link's access probability, from 0 to 1. Use a list where the sizes differ.
    log : bool, default False
        Whether to return the natural logarithm. Train on that: a poor policy's objective passes the range of float32.

    Returns
    -------
    Tensor, shape (problems,)
        The objectives, in slots at age weight 1, with the dtype and device of `probabilities`.

    Raises
    ------
    TypeError
        If a problem is not a `MinAge`, or `probabilities` are not floating-point tensors.
    ValueError
        If a shape does not match its problem, or a value is not a probability.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> import torch
    >>> from d2dopt import learned
    >>> alone = d2d.MinAge(d2d.Network.from_link_gains([[1.0]], power_dbm=0, noise_dbm=-120))
    >>> probabilities = torch.tensor([[0.5]], requires_grad=True)
    >>> age = learned.age_objective([alone], probabilities).sum()
    >>> age.backward()
    >>> round(age.item(), 3), round(probabilities.grad.item(), 3)
    (2.0, -4.0)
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
