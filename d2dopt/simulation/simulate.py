"""Running a policy slot by slot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from d2dopt import checks, interrupts
from d2dopt.formulations.min_age.policy import Policy
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.simulation.per_slot import PerSlot, Slot
from d2dopt.simulation.random_access import RandomAccess
from d2dopt.simulation.statistics import Simulation, joined, measure

MAX_SLOTS = 10**12

_BATCHES = 20


@dataclass(frozen=True, eq=False)
class ThresholdAccess:
    """A policy for `simulate` in which a link stays silent until its receiver's data has grown old.

    Once the age has reached its threshold, the link sends with its probability in each slot in which it holds a packet.
    A sender learns that age from its own acknowledgements alone. `threshold_access` chooses good values.

    Parameters
    ----------
    thresholds : float or array_like, shape (N,)
        The age in slots from which each link may send, zero or more.
    probabilities : float or array_like, shape (N,)
        Each link's chance of sending from then on.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> alone = d2d.MinAge(d2d.Network.from_link_gains([[1]], power_dbm=0, noise_dbm=-200))
    >>> run = d2d.simulate(alone, d2d.ThresholdAccess(thresholds=4, probabilities=1), slots=400)
    >>> print(round(run.mean_age, 2), round(run.mean_throughput, 2))
    2.5 0.25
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
    """Run a policy slot by slot, with random arrivals, packet replacement and Rayleigh fading, and measure its ages.

    The run starts from full buffers and ages of 1. It makes none of the mean-field model's assumptions. Links to one
    receiver meet the same fades there, and a device that is sending hears nothing.

    Parameters
    ----------
    problem : MinAge
        The problem, of ``N`` links: at most 20,000 if their gains come from positions.
    policy : Policy, ThresholdAccess, array_like or callable
        Fixed probabilities of sending, as a `Policy`, a scalar or shape (N,); a `ThresholdAccess`; or a function that
        takes a `Slot` and returns a mask or probabilities of shape (N,), such as one from `max_weight`.
    slots : int
        How many slots to measure.
    seed : int
        Fixes the arrivals, the fading and the senders' choices.
    warmup : int, optional
        How many slots pass before the measured ones. By default a tenth of `slots`.

    Returns
    -------
    Simulation
        The measured ages and throughputs, with confidence intervals.

    Raises
    ------
    ValueError
        If the policy does not give one valid value per link, or the network is too large.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> problem = d2d.MinAge(d2d.random_pairs(20, seed=0))
    >>> policy = d2d.solve(problem).solution
    >>> run = d2d.simulate(problem, policy, slots=20_000)
    >>> abs(run.mean_age / policy.mean_age - 1) < 0.02
    True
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
