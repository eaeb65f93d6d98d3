"""The mean-field model: each link sees the others as independent coins."""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel

_CHUNK_ENTRIES = 1 << 27
_MOST_PASSES = 200_000


class Field(NamedTuple):
    """Who harms whom. ``harm[i, k]`` comes from link ``columns[i, k]``, or from link ``k`` without `columns`."""

    harm: np.ndarray
    columns: np.ndarray | None
    clear: np.ndarray


def activity_at(probabilities: np.ndarray, idle_slots: float, success: np.ndarray) -> np.ndarray:
    """The share of slots in which each link transmits (x)."""
    return probabilities / (1 + idle_slots * probabilities * success)


def congested_success(field: Field, probabilities: np.ndarray, idle_slots: float, tol: float = 1e-12) -> np.ndarray:
    """Each link's chance of success per attempt (mu), at the fixed point that is reached from full buffers.

    From there success only rises, so stopping early errs towards a higher age.
    """
    success, activity = np.zeros(len(probabilities)), probabilities.copy()
    passes = min(_MOST_PASSES, max(1, _CHUNK_ENTRIES // field.harm.size))
    for _ in range(0, _MOST_PASSES, passes):
        if _settle(*field, probabilities, idle_slots, success, activity, tol, passes):
            break
    return success


@kernel
def _settle(
    harm: np.ndarray,
    columns: np.ndarray | None,
    clear: np.ndarray,
    probabilities: np.ndarray,
    idle_slots: float,
    success: np.ndarray,
    activity: np.ndarray,
    tol: float,
    passes: int,
) -> bool:
    """Update `success` and `activity` link by link. Whether they stopped moving."""
    for _ in range(passes):
        moving = False
        for i in range(len(harm)):
            spared = 1.0
            for k in range(harm.shape[1]):
                spared *= 1 - harm[i, k] * activity[k if columns is None else columns[i, k]]
            success[i] = clear[i] * spared
            settled = probabilities[i] / (1 + idle_slots * probabilities[i] * success[i])
            moving |= abs(settled - activity[i]) > tol * settled
            activity[i] = settled
        if not moving:
            return True
    return False
