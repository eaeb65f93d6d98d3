"""Channels: functions from distances in metres to linear power gains."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
        return self.at_heights(distance, self.tx_height_m * self.rx_height_m)

    def at_heights(self, distance: ArrayLike, height_product: float | np.ndarray) -> np.ndarray:
        """The gains where ``h1 h2`` is `height_product`, which may differ from path to path."""
        breakpoint_m, gain_there = self.breakpoint(height_product)
        falloff = np.square(breakpoint_m / np.maximum(distance, 1.0))
        return gain_there * falloff * np.minimum(falloff, 1.0)

    def reach(self, gain: np.ndarray) -> np.ndarray:
        """The distance past which the gain is under `gain`."""
        breakpoint_m, gain_there = self.breakpoint()
        beyond = np.sqrt(gain_there / gain)
        return breakpoint_m * np.minimum(beyond, np.sqrt(beyond))

    def breakpoint(self, height_product: Any = None) -> tuple[Any, Any]:
        """Its distance in metres and the gain there, at this channel's heights or at the given ``h1 h2``."""
        if height_product is None:
            height_product = self.tx_height_m * self.rx_height_m
        wavelength = SPEED_OF_LIGHT / self.frequency_hz
        ratio = wavelength**2 / (8 * math.pi * height_product)
        return 4 * height_product / wavelength, 10**-0.6 * np.minimum(ratio, 1 / ratio) ** 2


def checked_heights(name: str, value: ArrayLike, channel: Channel, count: int, each: str) -> np.ndarray:
    height = checks.finite(name, value)
    if isinstance(channel, ITU1411):
        checks.require(name, height, height > 0, "above 0 for ITU1411")
    return checks.one_each(name, height, count, each)


def gain_at_heights(channel: Channel, ground: np.ndarray, rx_height: np.ndarray, tx_height: np.ndarray) -> np.ndarray:
    """`ITU1411` takes the heights as those of its antennas. Any other channel sees the slant distance."""
    if type(channel) is ITU1411:
        return channel.at_heights(ground, rx_height * tx_height)
    return gain_at(channel, np.hypot(ground, rx_height - tx_height))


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
