"""A sum-rate instance as plain arrays, which is all that the algorithms see of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

LARGEST_RATIO = 1e60  # 600 dB. The kernels multiply ratios, and rely on this to stay clear of overflow.


class Table(NamedTuple):
    """``N`` links, with every power divided by the noise (and always-on senders) at the receiver that hears it.

    With ``x`` as each sender's share of its full power, link ``i`` has the rate
    ``log2(1 + signal[i] x[i] / (1 + cross[i] @ x))`` in bit/s/Hz. Build one with `Table.of`.

    Attributes
    ----------
    signal : (N,) float array
        Each link's SNR at full power, divided by the SNR gap.
    cross : (N, N) float array
        Interference-to-noise ratios at full power, as ``[receiver, transmitter]``. The diagonal is zero.
    weight : (N,) float array
        Each link's weight, zero or more.
    cellular : (users, N) float array
        The share of each cellular user's allowance that a link takes at full power. ``cellular @ x`` may not pass 1.
    devices : (N, 2) int array
        Each link's sender and receiver. Links that share a device may not both send.
    """

    signal: np.ndarray
    cross: np.ndarray
    weight: np.ndarray
    cellular: np.ndarray
    devices: np.ndarray

    @classmethod
    def of(
        cls,
        signal: ArrayLike,
        cross: ArrayLike,
        weight: ArrayLike | None = None,
        cellular: ArrayLike | None = None,
        devices: ArrayLike | None = None,
    ) -> "Table":
        """Copy the arrays into the types that the kernels are compiled for, and clear the diagonal of `cross`.

        By default the weights are 1, there is no cellular user, and no device is shared.
        """
        own, heard = np.array(signal, float), np.array(cross, float, order="C")
        count = len(own)
        heard.flat[:: count + 1] = 0.0
        if not max(own.max(initial=0), heard.max(initial=0)) <= LARGEST_RATIO:
            raise ValueError("a received power is more than 600 dB over the noise; sum rate needs noise above zero")
        return cls(
            own,
            heard,
            np.ones(count) if weight is None else np.array(weight, float),
            np.zeros((0, count)) if cellular is None else np.array(cellular, float, order="C"),
            np.arange(2 * count).reshape(count, 2) if devices is None else np.array(devices, np.int64, order="C"),
        )

    def among(self, links: np.ndarray) -> "Table":
        """The instance with only the links of these indices."""
        cellular = np.ascontiguousarray(self.cellular[:, links])
        cross = self.cross[np.ix_(links, links)]
        return Table(self.signal[links], cross, self.weight[links], cellular, self.devices[links])

    def rates(self, x: np.ndarray) -> np.ndarray:
        """Each link's rate in bit/s/Hz. `x` is a boolean schedule, or shares of full power."""
        return np.log1p(self.signal * x / (1 + self.cross @ x)) / np.log(2)

    def value(self, x: np.ndarray) -> float:
        """The weighted sum of the rates."""
        return float(self.weight @ self.rates(x))

    def allows(self, x: np.ndarray) -> bool:
        """Whether every cellular user is protected, and no device is in two links that send."""
        used = self.devices[x > 0]
        return bool((self.cellular @ x <= 1).all()) and len(np.unique(used)) == used.size
