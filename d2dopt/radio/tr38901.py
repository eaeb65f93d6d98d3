"""The path loss, line of sight and shadowing of 3GPP TR 38.901, tables 7.4.1-1 and 7.4.2-1."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.compiled import inner_kernel, kernel
from d2dopt.radio import draws
from d2dopt.radio.channels import SPEED_OF_LIGHT

_UMI, _UMA, _OPEN_OFFICE, _MIXED_OFFICE = range(4)
_HIGHEST_TERMINAL_M, _HIGHEST_MAST_M = 22.5, 150.0
_STREAM = 16  # The first of three. Those below are for `Network.faded`.


class _Environment(NamedTuple):
    """Losses are ``a + b log10(metres) + c log10(GHz)`` in dB."""

    kind: int
    in_sight: tuple[float, float, float]  # (a, b, c), up to the breakpoint
    breakpoint_weight: float  # Beyond it, b is 40 and this weighs the term that joins the two slopes.
    hidden: tuple[float, float, float]  # (a, b, c)
    height_gain: float  # dB less for each metre of a hidden terminal above 1.5 m
    spreads_db: tuple[float, float]  # in sight, hidden
    distances_m: tuple[float, float]
    heights_m: tuple[float, float]  # The usual terminal and station.


_OFFICE = (32.4, 17.3, 20.0), 0.0, (17.3, 38.3, 24.9), 0.0, (3.0, 8.03), (1.0, 150.0), (1.0, 3.0)
ENVIRONMENTS = {
    "UMi": _Environment(_UMI, (32.4, 21.0, 20.0), 9.5, (22.4, 35.3, 21.3), 0.3, (4.0, 7.82), (10.0, 5e3), (1.5, 10.0)),
    "UMa": _Environment(_UMA, (28.0, 22.0, 20.0), 9.0, (13.54, 39.08, 20.0), 0.6, (4.0, 6.0), (10.0, 5e3), (1.5, 25.0)),
    "InH": _Environment(_OPEN_OFFICE, *_OFFICE),
    "InH-mixed": _Environment(_MIXED_OFFICE, *_OFFICE),
}


@dataclass(frozen=True)
class TR38901:
    """The large-scale channel of 3GPP TR 38.901, with line of sight and shadowing drawn for each path.

    Each path is in sight with the probability of table 7.4.2-1, and then has the loss and the log-normal shadowing of
    table 7.4.1-1. The higher end of a path takes the place of the report's base station, so the model also serves
    between two devices. The draws are independent from path to path, and the same in both directions. They are fixed
    by `seed` and by the numbers and positions of the two ends, so two layouts differ even with one seed. Loss through
    outer walls is not modelled, and `Network.faded` adds fast fading.

    ============  ====================  ===============  =========================
    Environment   Place                 Distance         Heights unless given
    ============  ====================  ===============  =========================
    "UMi"         Street canyon         10 m to 5 km     1.5 m, stations at 10 m
    "UMa"         Urban macrocell       10 m to 5 km     1.5 m, stations at 25 m
    "InH"         Open office           1 m to 150 m     1 m, stations at 3 m
    "InH-mixed"   Office with rooms     1 m to 150 m     1 m, stations at 3 m
    ============  ====================  ===============  =========================

    A shorter path has the loss of the least distance. A network is refused if it has a longer path, or a path whose
    lower end is over 22.5 m high or whose higher end is over 150 m. Outdoors, no antenna may be under 1.5 m.

    Parameters
    ----------
    environment : {"UMi", "UMa", "InH", "InH-mixed"}
        The scenario of the report.
    frequency_hz : float, default 3.5e9
        The carrier frequency in Hz, from 0.5 to 100 GHz.
    line_of_sight : bool, optional
        ``True`` puts every path in sight and ``False`` none. By default it is drawn.
    shadowing : bool, default True
        Whether to add the report's shadowing. Turn it off to add your own with `Network.faded`.
    seed : int, default 0
        Another seed gives other draws on the same layout.

    Raises
    ------
    ValueError
        If the environment is unknown or the frequency is out of range.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> import numpy as np
    >>> channel = d2d.TR38901("UMi", frequency_hz=3.5e9, line_of_sight=True, shadowing=False)
    >>> radio = {"channel": channel, "power_dbm": 23, "noise_dbm": -95}
    >>> link = d2d.Network.from_pairs([(0, 0)], [(100, 0)], height_m=[10, 1.5], **radio)
    >>> (-10 * np.log10(link.link_gains())).round(1).tolist()
    [[85.3]]
    """

    environment: str
    frequency_hz: float = 3.5e9
    _: KW_ONLY
    line_of_sight: bool | None = None
    shadowing: bool = True
    seed: int = 0

    stored_as: ClassVar = "tr38901"
    simple_law: ClassVar = None

    def __post_init__(self) -> None:
        if self.environment not in tuple(ENVIRONMENTS):
            raise ValueError(f"environment must be one of {', '.join(ENVIRONMENTS)}, got {self.environment!r}")
        if not 0.5e9 <= checks.number("frequency_hz", self.frequency_hz) <= 100e9:
            raise ValueError(
                f"frequency_hz must be from 0.5e9 to 100e9, the range of TR 38.901, got {self.frequency_hz:g}"
            )
        if self.line_of_sight not in (None, True, False) or self.shadowing not in (True, False):
            raise TypeError("line_of_sight must be True, False or None, and shadowing True or False")
        checks.seed(self.seed)

    @property
    def least_height_m(self) -> float:
        """The least height of an antenna, in metres."""
        return 1.5 if ENVIRONMENTS[self.environment].kind in (_UMI, _UMA) else 0.0

    @property
    def usual_heights_m(self) -> tuple[float, float]:
        """The heights in metres of a terminal and of a base station, where a network is given none."""
        return ENVIRONMENTS[self.environment].heights_m

    def radio_keys(self, xy: np.ndarray) -> np.ndarray:
        """The key that fixes the draws of each radio at the rows of `xy`, in metres."""
        # In millimetres, so that another processor's rounding of a position changes no draw.
        parts = np.arange(len(xy)), *np.rint(np.clip(xy, -1e12, 1e12) * 1e3).T
        return np.sum([draws.keys(self.seed, _STREAM + n, part) for n, part in enumerate(parts)], axis=0)

    def gain(self, ground: np.ndarray, rx_height: Any, tx_height: Any, keys: np.ndarray) -> np.ndarray:
        """The linear gains at `ground` distances between these heights, in metres, for paths with these `keys`."""
        low, high = np.minimum(rx_height, tx_height).ravel(), np.maximum(rx_height, tx_height).ravel()
        sight = -1.0 if self.line_of_sight is None else float(self.line_of_sight)
        settings = ENVIRONMENTS[self.environment], self.frequency_hz / 1e9, sight, bool(self.shadowing)
        return _gains(ground.ravel(), low, high, keys.ravel(), *settings).reshape(ground.shape)

    def reach(self, gain: np.ndarray, heights: np.ndarray | None = None) -> None:
        """``None``, for any `gain` and `heights`: with drawn gains, a strong path may be of any length."""

    def require_valid(self, xy: np.ndarray, height: np.ndarray, receivers: np.ndarray, senders: np.ndarray) -> None:
        """Refuse any path between `receivers` and `senders`, which index `xy` and `height`, that is out of range."""
        # The longest path joins two outermost radios, and the highest two of the highest.
        turn = np.linspace(0, 2 * np.pi, 90, endpoint=False)
        first, second = (
            ends[[*((xy[ends] @ way).argmax() for way in zip(np.cos(turn), np.sin(turn), strict=True))]]
            if len(ends) > len(turn)
            else ends
            for ends in (receivers, senders)
        )
        first = np.append(first, receivers[height[receivers].argsort()[-2:]])[:, None]
        second = np.append(second, senders[height[senders].argsort()[-2:]])
        environment, length = ENVIRONMENTS[self.environment], np.linalg.norm(xy[first] - xy[second], axis=2)
        if environment.kind not in (_UMI, _UMA):
            length = np.hypot(length, height[first] - height[second])
        for what, values, limit in (
            ("paths of length", length, environment.distances_m[1]),
            ("paths whose lower end has a height of", np.minimum(height[first], height[second]), _HIGHEST_TERMINAL_M),
            ("antennas with a height of", np.maximum(height[first], height[second]), _HIGHEST_MAST_M),
        ):
            if (worst := (values * (first != second)).max()) > limit:
                raise ValueError(
                    f"TR 38.901 {self.environment} covers {what} up to {limit:g} m, but this network has "
                    f"{worst:.5g} m, counting those of interference; for such a network use PowerLaw and network.faded"
                )


@kernel
def sight_probability(kind: int, ground: float, low: float) -> float:
    if kind == _OPEN_OFFICE:
        return min(1.0, np.exp((5 - ground) / 70.8)) if ground <= 49 else 0.54 * np.exp((49 - ground) / 211.7)
    if kind == _MIXED_OFFICE:
        return min(1.0, np.exp((1.2 - ground) / 4.7)) if ground < 6.5 else 0.32 * np.exp((6.5 - ground) / 32.6)
    if ground <= 18:
        return 1.0
    chance = 18 / ground + np.exp(-ground / (36 if kind == _UMI else 63)) * (1 - 18 / ground)
    return chance * (1 + _over_rooftops(ground, low)) if kind == _UMA else chance


@inner_kernel
def _over_rooftops(ground: float, low: float) -> float:
    """The report's C: how much a high terminal in a macrocell gains."""
    if low <= 13 or ground <= 18:
        return 0.0
    return ((low - 13) / 10) ** 1.5 * 1.25 * (ground / 100) ** 3 * np.exp(-ground / 150)


@kernel
def _gains(
    distances: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    keys: np.ndarray,
    place: _Environment,
    ghz: float,
    sight: float,
    shadowing: bool,
) -> np.ndarray:
    result, outdoors, log_ghz = np.empty(len(keys)), place.kind in (_UMI, _UMA), np.log10(ghz)
    for path in range(len(keys)):
        key, low, high, ground = keys[path], lows[path], highs[path], distances[path]
        in_sight = draws.uniform(key, 2) < (sight_probability(place.kind, ground, low) if sight < 0 else sight)
        if outdoors:
            ground = max(ground, place.distances_m[0])
        log_slant = np.log(max(ground**2 + (high - low) ** 2, 1.0)) * (0.5 / math.log(10))
        slope_db = place.in_sight[1] * log_slant
        if outdoors:
            clutter = 1.0  # The report's effective environment height.
            if place.kind == _UMA and draws.uniform(key, 3) * (1 + _over_rooftops(ground, low)) > 1:
                clutter = 12 + 3 * np.floor(draws.uniform(key, 4) * max(1.0, np.floor((low - 10.5) / 3)))
            breakpoint_m = 4 * (high - clutter) * (low - clutter) * ghz * 1e9 / SPEED_OF_LIGHT
            if ground > breakpoint_m:
                slope_db = 40 * log_slant - place.breakpoint_weight * np.log10(breakpoint_m**2 + (high - low) ** 2)
        loss = place.in_sight[0] + slope_db + place.in_sight[2] * log_ghz
        if not in_sight:
            hidden = place.hidden[0] + place.hidden[1] * log_slant + place.hidden[2] * log_ghz
            loss = max(loss, hidden - place.height_gain * (low - 1.5))
        if shadowing:
            loss += place.spreads_db[0 if in_sight else 1] * draws.normal(key)
        result[path] = np.exp(min(-loss, 0.0) * (math.log(10) / 10))
    return result
