"""The two ALOHA baselines."""

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.collapse import Guard
from d2dopt.formulations.mean_field import whole_field
from d2dopt.formulations.min_age import MinAge
from d2dopt.solvers.options import Options
from d2dopt.solvers.result import Proposal

_REFINEMENTS = 24  # Golden sections, which leave the probability within about 1e-5.


def aloha(problem: MinAge, options: Options) -> Proposal:
    """The best probability common to all links. Below arrival rate 1 it keeps a margin from collapse."""
    guard = Guard(problem, whole_field(problem, options.threads))
    return Proposal(guard.capped(np.ones(len(problem.links)), refinements=_REFINEMENTS))


def adaptive_aloha(problem: MinAge, options: Options) -> Proposal:
    """Proportional fairness with full buffers: the maximum of the sum of the logarithms of the throughputs."""
    probabilities = np.empty(len(problem.links))
    _write_fair_probabilities(problem.harm.by_sender, probabilities)
    return Proposal(probabilities)


@kernel
def _write_fair_probabilities(harm_by_sender: np.ndarray, probabilities: np.ndarray) -> None:
    """Solve ``sum_i H p / (1 - H p) = 1`` for each sender. The sum is convex, so Newton descends to it from above."""
    for j, harm in enumerate(harm_by_sender):
        total = largest = 0.0
        for h in harm:
            total, largest = total + h, max(largest, h)
        p, step = 1 / max(1.0, total, 2 * largest), 1.0
        while step > 1e-9 * p:
            excess, slope = -1.0, 0.0
            for i in range(len(harm)):
                inverse = 1 / (1 - harm[i] * p)
                excess += harm[i] * p * inverse
                slope += harm[i] * inverse * inverse
            step = excess / slope if excess > 0 else 0.0
            p -= step
        probabilities[j] = p
