"""The mean-field model: each link sees the others as independent coins."""

import math
from typing import NamedTuple

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.min_age.outage import Blocks
from d2dopt.formulations.min_age.problem import MinAge

_CHUNK_ENTRIES = 1 << 27
_MOST_PASSES = 200_000
_MOST_SCANS = 100
_TOL = 1e-12
_SCAN_TOL = 1e-9


class Field(NamedTuple):
    """Who disturbs whom: exactly, or for a large network as a model that is fitted to exact scans.

    In the model ``outage[i, k]`` comes from link ``columns[i, k]``, and all other links together multiply link ``i``'s
    success by ``exp(-far[0, i] * (far[1] @ activity))``.
    """

    outage: np.ndarray
    columns: np.ndarray | None
    far: np.ndarray | None
    solo_success: np.ndarray


def dense_field(problem: MinAge) -> Field:
    return Field(problem.outage.matrix, None, None, problem.solo_success)


def near_field(problem: MinAge) -> Field:
    """The exact field, or for a large network that of the neighbours alone."""
    outage = problem.outage
    if not outage.large:
        return dense_field(problem)
    return Field(outage.kept.exact, outage.neighbours, np.zeros((2, len(problem.links))), problem.solo_success)


def fitted_field(problem: MinAge, activity: np.ndarray, success: np.ndarray) -> Field:
    """A large network's model that gives this exact `success` at this `activity`."""
    near = near_field(problem)
    with np.errstate(divide="ignore", invalid="ignore"):
        far_loss = np.log(success_at(near, activity) / success) / activity.sum()
    # Where success underflows the loss cannot be read off, and a typical one stands in.
    known = np.isfinite(far_loss)
    far_loss[~known] = far_loss[known].mean() if known.any() else 1.0
    return near._replace(far=np.array([far_loss, np.ones(len(activity))]))


def sampled_field(problem: MinAge) -> Field:
    """The exact field, or for a large network a first model, in which far links do to all what they do to a few."""
    field = near_field(problem)
    if field.far is not None:
        links, rows = problem.outage.sample()
        field.far[0], field.far[1] = max(0.0, rows.sum() - field.outage[links].sum()) / rows.size, 1.0
    return field


def activity_at(probabilities: np.ndarray, idle_slots: float | np.ndarray, success: np.ndarray) -> np.ndarray:
    """The share of slots in which each link transmits (x)."""
    return probabilities / (1 + idle_slots * probabilities * success)


def success_at(field: Field, activity: np.ndarray) -> np.ndarray:
    """Each link's chance of success per attempt (mu), given all activities."""
    success = np.empty(len(field.outage))
    _write_success(*field, activity, success)
    return success


def scanned_success(problem: MinAge, activity: np.ndarray, threads: int) -> np.ndarray:
    """The same exactly, with no matrix kept."""
    success = np.empty(len(activity))

    def visit(blocks: Blocks) -> None:
        for first, block in blocks:
            _write_success(block, None, None, problem.solo_success[first:], activity, success[first:])

    list(problem.outage.scan(visit, threads))
    return success


def congested_success(problem: MinAge, probabilities: np.ndarray, threads: int) -> np.ndarray:
    """Success at the fixed point that is reached from full buffers."""
    idle_slots = problem.idle_slots_each
    if not problem.outage.large:
        return settled_success(near_field(problem), probabilities, idle_slots)
    activity = probabilities
    for _ in range(_MOST_SCANS):
        success = scanned_success(problem, activity, threads)
        if np.allclose(activity_at(probabilities, idle_slots, success), activity, rtol=_SCAN_TOL, atol=0):
            break
        model = fitted_field(problem, activity, success)
        activity = activity_at(probabilities, idle_slots, settled_success(model, probabilities, idle_slots))
    return success


def settled_success(field: Field, probabilities: np.ndarray, idle_slots: np.ndarray) -> np.ndarray:
    """From full buffers success only rises, so stopping early errs towards a higher age."""
    if not np.count_nonzero(idle_slots):
        return success_at(field, probabilities)
    success, activity = np.empty(len(probabilities)), probabilities.copy()
    passes = min(_MOST_PASSES, max(1, _CHUNK_ENTRIES // field.outage.size))
    for _ in range(0, _MOST_PASSES, passes):
        if _settle(*field, probabilities, idle_slots, success, activity, passes):
            break
    return success


@kernel
def _write_success(
    outage: np.ndarray,
    columns: np.ndarray | None,
    far: np.ndarray | None,
    solo: np.ndarray,
    activity: np.ndarray,
    success: np.ndarray,
) -> None:
    background = 0.0
    if far is not None:
        for j in range(len(activity)):
            background += far[1, j] * activity[j]
    for i in range(len(outage)):
        spared = 1.0 if far is None else math.exp(-far[0, i] * background)
        for k in range(outage.shape[1]):
            spared *= 1 - outage[i, k] * activity[k if columns is None else columns[i, k]]
        success[i] = solo[i] * spared


@kernel
def _settle(
    outage: np.ndarray,
    columns: np.ndarray | None,
    far: np.ndarray | None,
    solo: np.ndarray,
    probabilities: np.ndarray,
    idle_slots: np.ndarray,
    success: np.ndarray,
    activity: np.ndarray,
    passes: int,
) -> bool:
    """Update `success` and `activity` in turn. Whether they stopped moving."""
    for _ in range(passes):
        _write_success(outage, columns, far, solo, activity, success)
        moving = False
        for i in range(len(outage)):
            settled = probabilities[i] / (1 + idle_slots[i] * probabilities[i] * success[i])
            moving |= activity[i] - settled > _TOL * settled
            activity[i] = settled
        if not moving:
            return True
    return False
