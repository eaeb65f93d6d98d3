"""Channels: functions from distances in metres to linear power gains."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks

Channel = Callable[[np.ndarray], np.ndarray]

SPEED_OF_LIGHT = 299_792_458.0


@dataclass(frozen=True)
class PowerLaw:
    """Gain ``d ** -exponent``, less `loss_at_1m_db`. Flat below 1 cm, so coincident devices have a finite gain."""

    exponent: float = 3.0
    loss_at_1m_db: float = 0.0

    def __post_init__(self) -> None:
        checks.number("exponent", self.exponent, above=0, at_most=20)
        checks.number("loss_at_1m_db", self.loss_at_1m_db, at_least=-300, at_most=300)

    def __call__(self, distance: ArrayLike) -> np.ndarray:
        gain = np.maximum(distance, 0.01) ** -float(self.exponent)
        return gain * 10 ** (-self.loss_at_1m_db / 10) if self.loss_at_1m_db else gain

    def reach(self, gain: np.ndarray) -> np.ndarray:
        """The distance past which the gain is under `gain`."""
        return (gain * 10 ** (self.loss_at_1m_db / 10)) ** (-1 / self.exponent)


@dataclass(frozen=True)
class ITU1411:
    """The median line-of-sight loss of ITU-R P.1411, flat below 1 m.

    With wavelength ``w`` and antenna heights ``h1``, ``h2``, the breakpoint is ``R = 4 h1 h2 / w`` and the loss in dB
    is ``|20 log10(w^2 / (8 pi h1 h2))| + 6 + s log10(d / R)``, where ``s`` is 20 up to ``R`` and 40 beyond.
    """

    frequency_hz: float = 2.4e9
    tx_height_m: float = 1.5
    rx_height_m: float = 1.5

    def __post_init__(self) -> None:
        checks.number("frequency_hz", self.frequency_hz, at_least=1e6)
        checks.number("tx_height_m", self.tx_height_m, above=0)
        checks.number("rx_height_m", self.rx_height_m, above=0)

    def __call__(self, distance: ArrayLike) -> np.ndarray:
        breakpoint_m, gain_there = self._breakpoint()
        falloff = np.square(breakpoint_m / np.maximum(distance, 1.0))
        return gain_there * falloff * np.minimum(falloff, 1.0)

    def reach(self, gain: np.ndarray) -> np.ndarray:
        """The distance past which the gain is under `gain`."""
        breakpoint_m, gain_there = self._breakpoint()
        beyond = np.sqrt(gain_there / gain)
        return breakpoint_m * np.minimum(beyond, np.sqrt(beyond))

    def _breakpoint(self) -> tuple[float, float]:
        wavelength, heights = SPEED_OF_LIGHT / self.frequency_hz, self.tx_height_m * self.rx_height_m
        loss_db = abs(20 * math.log10(wavelength**2 / (8 * math.pi * heights))) + 6
        return 4 * heights / wavelength, 10 ** (-loss_db / 10)


def gain_at(channel: Channel, distance: np.ndarray) -> np.ndarray:
    """The channel's gains. A user's channel is checked, since one NaN would pass every later comparison."""
    if type(channel) in (PowerLaw, ITU1411):
        return channel(distance)
    gain = checks.floats("the channel's result", channel(distance))
    if gain.shape != distance.shape:
        raise ValueError(f"channel must return one gain per distance: got shape {gain.shape} for {distance.shape}")
    invalid = ~(np.isfinite(gain) & (gain >= 0))
    if invalid.any():
        raise ValueError(
            f"channel must return finite linear gains of zero or more, got {gain[invalid][0]} "
            f"at {distance[invalid][0]:g} m"
        )
    return gain
