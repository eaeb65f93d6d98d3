"""Leaving a local optimum of the powers: switch one link on or off, climb, and keep the result if it is better."""

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.solvers.sum_rate.power.ascent import Climb, climb

_FIRST_STEPS, _FURTHER_STEPS = 5, 20
_NEAR_MISS = 0.5  # A trial climbs on if it is within this many nats of the best, times the flipped link's weight.
_LOUD, _MUFFLED = 0.3, 0.01  # Who supplies this share of a new link's interference is turned down by this factor.


@kernel
def flip(work: Climb, devices: np.ndarray, x: np.ndarray, links: np.ndarray) -> int:
    """Try to flip each of `links` in turn, changing the feasible `x` in place. Returns the steps climbed."""
    value, steps, trial = _value(work, x), 0, np.empty(len(x))
    for link in links:
        heard, sender, receiver = 1.0, devices[link, 0], devices[link, 1]
        for j in range(len(x)):
            trial[j], heard = x[j], heard + work.cross[link, j] * x[j]
        for j in range(len(x) if x[link] == 0 else 0):
            one, other = devices[j, 0], devices[j, 1]
            if (one == sender) | (one == receiver) | (other == sender) | (other == receiver):
                trial[j] = 0.0
            elif work.cross[link, j] * x[j] > _LOUD * heard:
                trial[j] *= _MUFFLED
        trial[link] = x[link] == 0
        reached = value
        for more in (_FIRST_STEPS, _FURTHER_STEPS):
            climb(work, trial, more, 1.0)
            reached, steps = _value(work, trial), steps + more
            if reached < value - _NEAR_MISS * work.weight[link]:
                break
        if reached > value:
            value = reached
            for j in range(len(x)):
                x[j] = trial[j]
    return steps


@inner_kernel
def _value(work: Climb, x: np.ndarray) -> float:
    """The sum rate in nats, less the cost to links outside the table."""
    value = 0.0
    for i in range(len(x)):
        if x[i] > 0:
            heard = 1.0
            for j in range(len(x)):
                heard += work.cross[i, j] * x[j]
            value += work.weight[i] * np.log1p(work.signal[i] * x[i] / heard) - work.outside[i] * x[i]
    return value
