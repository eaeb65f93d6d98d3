"""Running a policy slot by slot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from d2dopt import checks, interrupts
from d2dopt.formulations.min_age import MinAge
from d2dopt.formulations.policy import Policy
from d2dopt.simulation.per_slot import PerSlot, Slot
from d2dopt.simulation.random_access import RandomAccess
from d2dopt.simulation.statistics import Simulation, joined, measure

MAX_SLOTS = 10**12

_BATCHES = 20


@dataclass(frozen=True, eq=False)
class ThresholdAccess:
    """Each link stays silent until its receiver's age reaches its threshold, and then sends with its probability.

    Both are scalars or one value per link. A sender learns that age from its own acknowledgements alone.
    """

    thresholds: ArrayLike
    probabilities: ArrayLike


@interrupts.guarded()
def simulate(
    problem: MinAge,
    policy: Policy | ThresholdAccess | Callable[[Slot], ArrayLike] | ArrayLike,
    slots: int = 100_000,
    *,
    seed: int = 0,
    warmup: int | None = None,
) -> Simulation:
    """Measure `policy` over `slots` slots of arrivals, packet replacement, Rayleigh fading and SINR.

    `policy` is a `Policy`, access probabilities, a `ThresholdAccess`, or a function that takes a `Slot` and returns
    a mask or probabilities of sending. The run starts from full buffers and ages of 1, and its first `warmup` slots,
    by default a tenth of `slots`, come before those that are measured.
    """
    checks.instance("problem", problem, MinAge)
    slots = checks.whole("slots", slots, at_least=1, at_most=MAX_SLOTS)
    warmup = slots // 10 if warmup is None else checks.whole("warmup", warmup, at_most=MAX_SLOTS)
    seed = checks.whole("seed", seed)
    process = PerSlot(problem, policy, seed) if callable(policy) else _random_access(problem, policy, seed)
    for _ in process.run(warmup):
        pass
    count = min(_BATCHES, slots)
    lengths = tqdm([(slots + k) // count for k in range(count)], desc="Simulating", disable=None, delay=2, leave=False)
    return joined([measure(problem, process, length) for length in lengths])


def _random_access(problem: MinAge, policy: Policy | ThresholdAccess | ArrayLike, seed: int) -> RandomAccess:
    if not isinstance(policy, ThresholdAccess):
        policy = ThresholdAccess(0, policy.probabilities if isinstance(policy, Policy) else policy)
    thresholds = checks.one_each(
        "thresholds", checks.non_negative("thresholds", policy.thresholds), len(problem.links), "link"
    )
    whole_slots = np.ceil(thresholds.clip(max=4 * MAX_SLOTS)).astype(np.int64)
    return RandomAccess(problem, Policy(problem, policy.probabilities).probabilities, whole_slots, seed)
