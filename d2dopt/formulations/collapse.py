"""Congestion collapse: capping probabilities that would let full buffers keep a network congested.

The stress model chooses the cap. It knows only pairs of links, so a short simulation then checks its choice.
"""

import math
from collections.abc import Callable

import numpy as np

from d2dopt.formulations.mean_field import Field, activity_at, success_at
from d2dopt.formulations.min_age import MinAge
from d2dopt.formulations.random_access import RandomAccess, ages_below
from d2dopt.formulations.stress import stressed_success

_CAP_STEP = 1.6
_GOLDEN = (3 - math.sqrt(5)) / 2

_LEAST_SIMULATED_GAIN = 1.05
_SHORT_RUN_NOISE = 1.04
_DELIVERIES = 4_000
_DELIVERIES_PER_LINK = 8
_MOST_SLOTS = 100_000
_FEWEST_DELIVERIES = 200
_WINDOWS = 12
_FALLBACK_CAPS = (0.8, 0.6, 0.4, 0.25, 0.12, 0.05, 0.01)  # Of the highest probability.


class Guard:
    """Chooses caps for one problem, the same way every time.

    `spend` is told the work done, in entries of the harm matrix. Once it returns false, the search for a cap ends.
    """

    def __init__(self, problem: MinAge, field: Field, spend: Callable[[int], bool] = lambda entries: True) -> None:
        self.problem, self.field, self._spend = problem, field, spend

    def capped(
        self, probabilities: np.ndarray, *, floor: np.ndarray | float = 0.0, gain: float = 1.0, refinements: int = 2
    ) -> np.ndarray:
        """`probabilities` under the best common cap, which takes no link under its `floor`.

        Unless that lowers the objective by the factor `gain`, the result is `probabilities` itself.
        """
        floor = np.minimum(floor, probabilities)
        chosen, success = self._capped_by_model(probabilities, floor, gain, refinements)
        if self.problem.arrival_rate == 1 or self.problem.harm.large or not self._spend(0):
            return chosen
        gain = max(gain, _LEAST_SIMULATED_GAIN)
        tolerated = gain * self._objective(chosen, success)
        # Full buffers everywhere are the worst case, and for that case the model is exact.
        if self._objective(chosen, success_at(self.field, chosen)) <= tolerated:
            return chosen
        slots = self._window(chosen, success)
        alarm = tolerated * _SHORT_RUN_NOISE
        if not slots or (simulated := self._rehearse(chosen, slots, alarm)) <= alarm:
            return chosen
        top = chosen[chosen > floor].max(initial=0.0)
        candidates = [_under(chosen, top * share, floor) for share in _FALLBACK_CAPS]
        values = [self._rehearse(candidate, slots) for candidate in candidates]
        return candidates[np.argmin(values)] if gain * min(values) < simulated else chosen

    def _capped_by_model(
        self, probabilities: np.ndarray, floor: np.ndarray, gain: float, refinements: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A scan down from no cap, then golden sections, in the logarithm of the cap. Also returns the success."""
        step, top = math.log(_CAP_STEP), math.log(probabilities[probabilities > floor].max(initial=1e-100))
        bottom = min(top, math.log(max(floor.min(), 1e-100)))
        best_level, best, best_success = top, probabilities, self._stressed(probabilities)
        value = self._objective(best, best_success) / gain

        def promising(level: float) -> bool:
            """Keep this cap if it is the best so far. False if it and all lower ones lose even without interference."""
            nonlocal best_level, best, best_success, value
            lower = _under(probabilities, math.exp(level), floor)
            if self._objective(lower, self.problem.clear) >= value or not self._spend(0):
                return False
            if (trial := self._objective(lower, success := self._stressed(lower))) < value:
                best_level, best, best_success, value = level, lower, success, trial
            return True

        # Congestion ends at a cliff, so a rise in the objective is no reason to stop.
        level = top
        while level > bottom and promising(level := max(level - step, bottom)):
            pass
        low, high = max(best_level - step, bottom), min(best_level + step, top)
        for _ in range(refinements if low < high else 0):
            centre = best_level
            promising(level := centre + _GOLDEN * (high - centre if high - centre >= centre - low else low - centre))
            loser = level if best_level == centre else centre
            low, high = (low, loser) if loser > best_level else (loser, high)
        return best, best_success

    def _stressed(self, probabilities: np.ndarray) -> np.ndarray:
        success, passes = stressed_success(self.problem, self.field, probabilities)
        self._spend(passes * self.field.harm.size)
        return success

    def _objective(self, probabilities: np.ndarray, success: np.ndarray) -> float:
        throughput = success * activity_at(probabilities, self.problem.idle_slots, success)
        with np.errstate(divide="ignore", over="ignore"):
            # The infinite age of a silent link would hide what happens to the others.
            return self.problem.objective_at(throughput, np.where(probabilities > 0, 1 / throughput, 0.0))

    def _window(self, probabilities: np.ndarray, success: np.ndarray) -> int:
        """Slots enough to measure the objective to a few percent, or 0 if packets are too rare to measure it at all."""
        activity, links = activity_at(probabilities, self.problem.idle_slots, success), len(success)
        rate = activity @ success
        if rate * _MOST_SLOTS < _FEWEST_DELIVERIES:
            return 0
        wanted = max(_DELIVERIES, _DELIVERIES_PER_LINK * links) / rate
        affordable = (100 * links**2 + 1e7) / (1 + activity.sum()) ** 2
        return math.ceil(min(wanted, affordable, _MOST_SLOTS))

    def _rehearse(self, probabilities: np.ndarray, window: int, good_enough: float = 0.0) -> float:
        """The objective of a simulation from full buffers, which ends after any window that leaves it good enough."""
        links = len(probabilities)
        process = RandomAccess(self.problem, probabilities, np.zeros(links, np.int64), seed=0)
        list(process.run(window // 2))  # Even a sound policy needs a while to clear full buffers.
        age_total, deliveries = -ages_below(process.age), np.zeros(links)
        for slots in range(window, window * _WINDOWS + 1, window):
            for link, before, after in process.run(window):
                age_total += np.bincount(link, ages_below(before + 1) - ages_below(after), links)
                deliveries += np.bincount(link, minlength=links)
            age = (age_total + ages_below(process.age)) / slots
            value = self.problem.objective_at(deliveries / slots, np.where(probabilities > 0, age, 0.0))
            if value <= good_enough:
                break
        self._spend(500 * int(deliveries.sum()) + 10 * slots)
        return value


def _under(probabilities: np.ndarray, cap: float, floor: np.ndarray) -> np.ndarray:
    return np.minimum(probabilities, np.maximum(cap, floor))
