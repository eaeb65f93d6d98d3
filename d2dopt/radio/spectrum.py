"""Several radio channels: each one's gains, and the channel of each cellular user."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.radio.arguments import checked_names, freeze
from d2dopt.radio.cellular import Cellular
from d2dopt.radio.paths import Measured, Paths

MAX_CHANNELS = 256

Labels = tuple[int, ...] | tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Spectrum:
    """One entry of `paths` and of `cells` for each channel. Each of the `cells` is as if all users were on it."""

    paths: tuple[Paths, ...]
    cells: tuple[Cellular, ...]
    user_channel: np.ndarray  # Positions among the channels.

    @property
    def equal(self) -> bool:
        """Whether all channels share one set of gains."""
        return all(paths is self.paths[0] for paths in self.paths)

    def cellular(self) -> Cellular:
        """The cellular links, each with the gains of its own channel, where it hears only that channel's senders."""
        merged, own = copy.copy(self.cells[0]), [self.cells[channel] for channel in self.user_channel]
        for name in ("serving", "signal_w", "interference_w", "gain") if own else ():
            values = np.array([getattr(cell, name)[user] for user, cell in enumerate(own)])
            if name == "interference_w" and merged.uplink:
                values *= self.user_channel[:, None] == self.user_channel
            freeze(values)
            vars(merged)[name] = values
        return merged

    def cellular_on(self, channel: int) -> Cellular:
        """The stations, and the users of one channel."""
        cell, users = self.cells[channel], np.flatnonzero(self.user_channel == channel)
        if len(users) == cell.users:
            return cell
        devices, others = cell.devices, cell.devices + len(users)
        stations, among = cell.station_gain()[np.r_[:devices, devices + users]], cell.user_gain()[users]
        return replace(
            cell,
            station_paths=Measured(stations.T, others) if cell.uplink else Measured(stations, first_sender=others),
            user_paths=Measured(among.T, first_sender=devices) if cell.uplink else Measured(among, devices),
            user_names=tuple(map(cell.user_name, users.tolist())),
            **{name: _of(getattr(cell, name), users) for name in ("user_power_w", "noise_w", "user_xy", "serving")},
        )


def _of(values: np.ndarray | None, users: np.ndarray) -> Any:
    return None if values is None else values[users]


def checked_labels(channels: int | Iterable[object]) -> Labels:
    """From a count or from labels. They are all whole numbers, or else all text."""
    if isinstance(channels, str) or not isinstance(channels, Iterable):
        return tuple(range(checks.whole("the number of radio channels", channels, at_least=1, at_most=MAX_CHANNELS)))
    labels: list[Any] = list(channels)
    checks.whole("the number of radio channels", len(labels), at_least=1, at_most=MAX_CHANNELS)
    text = checked_names("the radio channels' labels", labels, len(labels), "channel") or ()
    return (
        tuple(map(int, labels)) if all(isinstance(one, Integral) and abs(int(one)) < 2**31 for one in labels) else text
    )


def positions(name: str, chosen: ArrayLike, labels: Sequence[object]) -> np.ndarray:
    """Where each of the `chosen` channels stands among the `labels`."""
    found = checks.as_array(chosen)[..., None] == np.array(labels)
    if not (known := found.any(axis=-1)).all():
        wrong = checks.as_array(chosen)[~known].tolist()[0]
        raise ValueError(f"{name} must be among the network's radio channels {list(labels)}, got {wrong!r}")
    return np.asarray(found.argmax(axis=-1))


def dealt(serving: np.ndarray, channels: int) -> np.ndarray:
    """Each station's users, dealt to the channels in turn."""
    return np.tril(serving[:, None] == serving, -1).sum(axis=1) % channels


def each_channel(gain: np.ndarray, options: dict[str, Any]) -> list[tuple[np.ndarray, dict[str, Any]]]:
    """A constructor's arguments, channel by channel. A cell's gains have an axis of channels if they have three."""
    checks.whole("the number of radio channels in gain", len(gain), at_least=1, at_most=MAX_CHANNELS)
    stacked = {name: one for name, one in options.items() if name.endswith("_gain") and np.ndim(one) == 3}
    for name, one in stacked.items():
        if len(one) != len(gain):
            raise ValueError(f"{name} must have one matrix per radio channel ({len(gain)}), got {len(one)}")
    return [(own, options | {name: one[at] for name, one in stacked.items()}) for at, own in enumerate(gain)]
