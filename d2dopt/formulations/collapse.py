"""Congestion collapse: telling whether a policy risks it, and how far to back off.

The mean-field model misses that a link which keeps retrying also keeps its neighbours' buffers full. The stress
model here includes that for every pair of links, starts from full buffers, and lets packets arrive a little faster
than they do. It errs towards congestion, and is used only to compare policies. See docs/age-model.md.
"""

import math

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.formulations.mean_field import Field, activity_at
from d2dopt.formulations.min_age import MinAge

COLLAPSE_FACTOR = 1.5

_IDLE_MARGIN = 0.82
_CAP_STEP = 1.6
_GOLDEN = (3 - math.sqrt(5)) / 2
_TOL = 2e-3
_MOST_PASSES = 120
_CHUNK_ENTRIES = 1 << 27


class Stress:
    """The stress model of one problem. With full buffers it is exact. `entries` counts the work done."""

    def __init__(self, problem: MinAge, field: Field) -> None:
        self.problem, self.field, self.entries = problem, field, 0
        harm = problem.harm
        if problem.arrival_rate == 1:
            self._returned = field.harm  # Multiplied by zero, so not worth computing.
        else:
            self._returned = harm.by_sender if field.columns is None else harm.to_neighbours

    def objective(self, probabilities: np.ndarray) -> float:
        success, drain = np.zeros((2, len(probabilities)))
        idle_slots = _IDLE_MARGIN * self.problem.idle_slots
        passes = min(_MOST_PASSES, max(1, _CHUNK_ENTRIES // self.field.harm.size))
        for _ in range(0, _MOST_PASSES, passes):
            made = _settle_pairs(*self.field, self._returned, probabilities, idle_slots, success, drain, passes)
            self.entries += min(made, passes) * self.field.harm.size
            if made <= passes:
                break
        return self._objective_with(probabilities, success)

    def best_cap(
        self, probabilities: np.ndarray, shape: np.ndarray | float, *, least: float = 0.0, below: float = math.inf,
        refinements: int = 3,
    ) -> tuple[np.ndarray, float]:  # fmt: skip
        """The best ``min(probabilities, c * shape)`` over ``c >= least``, and its objective.

        Caps that cannot bring the objective under `below` are not tried.
        """

        def capped(level: float) -> np.ndarray:
            return np.minimum(probabilities, math.exp(level) * shape)

        step, top = math.log(_CAP_STEP), math.log(max((probabilities / shape).max(), least, 1e-300))
        bottom = math.log(least) if least else top - 100
        best, value, level = top, self.objective(probabilities), top
        # Congestion ends at a cliff, so a rise is no reason to stop. Losing even without interference is.
        while level > bottom:
            level = max(level - step, bottom)
            if self._objective_with(capped(level), self.problem.clear) >= min(value, below):
                break
            if (trial := self.objective(capped(level))) < value:
                best, value = level, trial
        low, high = max(best - step, bottom), min(best + step, top)
        for _ in range(refinements if value < below and low < high else 0):
            level = best + _GOLDEN * (high - best if high - best >= best - low else low - best)
            if (trial := self.objective(capped(level))) < value:
                best, level, value = level, best, trial
            low, high = (low, level) if level > best else (level, high)
        return probabilities if best == top else capped(best), value

    def backed_off(self, probabilities: np.ndarray) -> np.ndarray | None:
        """The probabilities under the best common cap if that is better by `COLLAPSE_FACTOR`, else ``None``."""
        needed = self.objective(probabilities) / COLLAPSE_FACTOR
        lower, value = self.best_cap(probabilities, 1.0, below=needed)
        return lower if value < needed else None

    def _objective_with(self, probabilities: np.ndarray, success: np.ndarray) -> float:
        throughput = success * activity_at(probabilities, self.problem.idle_slots, success)
        # The infinite age of a silent link would hide what happens to the others.
        return self.problem.objective_at(throughput, ageless=probabilities == 0)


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
    """Update each link's `success` while it is backlogged, and its `drain`: idle slots per backlogged slot.

    `returned` is the harm in the opposite direction to `harm`. Returns the passes needed, or more than `passes`.
    """
    for done in range(passes):
        moving, background = False, 0.0
        if far is not None:
            for j in range(len(harm)):
                background += far[1, j] * probabilities[j] / (1 + drain[j])
        for i in range(len(harm)):
            backlogged, usual = probabilities[i], probabilities[i] / (1 + drain[i])
            spared = 1.0 if far is None else math.exp(-far[0, i] * background)
            for k in range(harm.shape[1]):
                j = k if columns is None else columns[i, k]
                # While i is backlogged, j succeeds less often by the ratio of these two, and drains more slowly.
                now, usually = 1 - returned[i, k] * backlogged, 1 - returned[i, k] * usual
                spared *= 1 - harm[i, k] * probabilities[j] * usually / (usually + drain[j] * now)
            moving |= clear[i] * spared > (1 + _TOL) * success[i]
            success[i] = clear[i] * spared
            drain[i] = idle_slots * probabilities[i] * success[i]
        if not moving or idle_slots == 0:
            return done + 1
    return passes + 1
