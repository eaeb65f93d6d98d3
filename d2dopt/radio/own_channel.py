"""A user's function as a channel.

Gains are computed whenever they are needed, so a function with two answers for one distance would have a schedule
checked against other gains than those it is later used on.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from d2dopt import checks

_TRIED_RADIOS, _PROBES, _SPOT_CHECKS = 128, 2_048, 32
_ROUNDING = 1e-6  # Even in single precision, where the vector and scalar code of a library round differently.


class OwnChannel:
    """Checks every result, since one NaN would pass every later comparison."""

    least_height_m = -math.inf
    simple_law = stored_as = usual_heights_m = radio_keys = None
    shadowing = False

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self.function = function
        self._known = np.empty((2, 0))  # Some distances, and the gains that they had when the network was built.

    def gain(self, ground: np.ndarray, rx_height: Any, tx_height: Any) -> np.ndarray:
        distance = ground if rx_height is None else np.hypot(ground, rx_height - tx_height)
        spots = slice(None, None, 1 + distance.size // _SPOT_CHECKS)
        asked = distance.flat[spots]  # A copy, since the function may write to its argument.
        gain = self._checked(distance)
        self._require_again(*np.hstack([[asked, gain.flat[spots]], self._known]))
        return gain

    def reach(self, gain: np.ndarray, heights: np.ndarray | None) -> None:
        return None

    def require_valid(self, xy: np.ndarray, height: np.ndarray | None, first: np.ndarray, second: np.ndarray) -> None:
        """Refuse the function unless the lengths of these paths, and those below them, each have one gain."""
        rows, columns = (ends[:: 1 + len(ends) // _TRIED_RADIOS] for ends in (first, second))
        side_by_side = slice(0, min(len(first), len(second)), 1 + len(first) // _TRIED_RADIOS**2)  # Given links.
        first = np.concatenate([rows.repeat(len(columns)), first[side_by_side]])
        second = np.concatenate([np.tile(columns, len(rows)), second[side_by_side]])
        distance = np.hypot(*(xy[first] - xy[second]).T)
        distance = distance if height is None else np.hypot(distance, height[first] - height[second])
        distance = distance[distance > 0]
        if not len(distance):
            return
        distance = np.resize(distance, max(len(distance), _PROBES))  # Repeats show a draw that seldom differs.
        self._require_again(distance, gain := self._checked(distance.copy()))
        if self._known.size:
            return
        self._known = np.array([distance, gain])[:, :: len(distance) // _SPOT_CHECKS].copy()
        spread, answers = np.geomspace(distance.max() * 1e-4, distance.max() * 1.5, _PROBES), None
        with suppress(Exception), np.errstate(all="ignore"):  # The function need not be defined at all of them.
            answers = np.array([self.function(spread[1:].copy()), self.function(spread[::-1].copy())[-2::-1]], float)
        if answers is not None:
            _require_equal(spread[1:], *answers)

    def _require_again(self, distance: np.ndarray, gain: np.ndarray) -> None:
        """Ask in another order and in an array of another length, either of which a seeded draw follows."""
        order = np.append(np.arange(len(distance))[::-1], np.arange(len(distance))[:1])
        _require_equal(distance[order], gain[order], self._checked(distance[order]))

    def _checked(self, distance: np.ndarray) -> np.ndarray:
        gain = checks.floats("the channel's result", self.function(distance))
        if gain.shape != distance.shape:
            raise ValueError(f"channel must return one gain per distance: got shape {gain.shape} for {distance.shape}")
        invalid = ~(np.isfinite(gain) & (gain >= 0))
        if invalid.any():
            raise ValueError(
                f"channel must return finite linear gains of zero or more, got {gain[invalid][0]} "
                f"at {distance[invalid][0]:g} m"
            )
        return gain


def _require_equal(distance: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
    with np.errstate(invalid="ignore"):
        differs = np.abs(first - second) > _ROUNDING * np.abs(first)
    if differs.any():
        at = differs.argmax()
        raise ValueError(
            f"channel must give one gain for each distance, but at {distance[at]:g} m it gave {first[at]:.6g} and then "
            f"{second[at]:.6g}, so it draws random numbers or keeps state. To add shadowing or fading, give the "
            "mean gain and call network.faded(shadowing_db=8, fading='rayleigh', seed=0), or draw the gains once and "
            "pass them to Network.from_link_gains or Network.from_device_gains"
        )
