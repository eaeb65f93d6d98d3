"""A model of success under full buffers that errs towards congestion. It serves only to compare policies.

The mean-field model misses that a link which keeps retrying also keeps its neighbours' buffers full. This one
includes that for every pair of links, starts from full buffers, and lets packets arrive a little faster than they
do. At arrival rate 1 it is exact. See docs/age-model.md.
"""

import math

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.mean_field import Field, success_at
from d2dopt.formulations.min_age import MinAge

_IDLE_MARGIN = 0.8
_WEAK_DRAIN = 0.1
_TOL = 3e-3
_MOST_PASSES = 100
_CHUNK_ENTRIES = 1 << 27


def stressed_success(problem: MinAge, field: Field, probabilities: np.ndarray) -> tuple[np.ndarray, int]:
    """Each link's chance of success while it is backlogged, and the number of passes that it took."""
    if problem.arrival_rate == 1:
        return success_at(field, probabilities), 1
    rough, returned = field._replace(harm=problem.harm.kept.rough), problem.harm.rough_returned
    success, sending = np.zeros(len(probabilities)), probabilities.astype(np.float32)
    drain = np.zeros_like(sending)
    idle_slots, chunk = _IDLE_MARGIN * problem.idle_slots, min(_MOST_PASSES, max(1, _CHUNK_ENTRIES // field.harm.size))
    for done in range(0, _MOST_PASSES, chunk):
        if needed := _settle_pairs(*rough, returned, sending, idle_slots, success, drain, chunk):
            return success, done + needed
    return success, _MOST_PASSES


@kernel
def _settle_pairs(
    harm: np.ndarray,
    columns: np.ndarray | None,
    far: np.ndarray | None,
    clear: np.ndarray,
    returned: np.ndarray,
    probabilities: np.ndarray,
    idle_slots: float,
    success: np.ndarray,
    drain: np.ndarray,
    passes: int,
) -> int:
    """Update each link's `success` and its `drain`: the slots that it is idle per slot that it is backlogged.

    `returned` is the harm in the opposite direction to `harm`. Returns the passes needed, or 0 if more are.
    """
    one = np.float32(1)
    for done in range(passes):
        moving, background = False, 0.0
        if far is not None:
            for j in range(len(harm)):
                background += far[1, j] * probabilities[j] / (1 + drain[j])
        for i in range(len(harm)):
            backlogged, usual = probabilities[i], probabilities[i] / (one + drain[i])
            spared = one
            for k in range(harm.shape[1]):
                j = k if columns is None else columns[i, k]
                # While i is backlogged, j succeeds less often by the ratio of these two, and drains more slowly.
                now, usually = one - returned[i, k] * backlogged, one - returned[i, k] * usual
                spared *= one - harm[i, k] * probabilities[j] * usually / (usually + drain[j] * now)
            chance = clear[i] * spared * (1.0 if far is None else math.exp(-far[0, i] * background))
            moving |= chance > (1 + _TOL) * success[i]
            success[i] = chance
            drain[i] = idle_slots * probabilities[i] * success[i]
            # Averages would let a weak drain grow round a ring of links that in fact stays jammed.
            drain[i] *= min(1.0, drain[i] / _WEAK_DRAIN)
        if not moving:
            return done + 1
    return 0
