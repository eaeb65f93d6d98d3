"""What a user could write for sum rate with power control. `snr` is [receiver, transmitter], at full power."""

import numpy as np
from numba import njit


def plain_wmmse(snr: np.ndarray, rounds: int = 100) -> np.ndarray:
    """Shares of full power after the updates of Shi, Razaviyayn, Luo and He (2011), in NumPy."""
    gain, amplitude = np.sqrt(snr.diagonal()), np.ones(len(snr))
    for _ in range(rounds):
        receiver = gain * amplitude / (snr @ amplitude**2 + 1)
        error = 1 - receiver * gain * amplitude
        amplitude = np.minimum(receiver * gain / error / (receiver**2 / error @ snr + 1e-300), 1)
    return amplitude**2


@njit(cache=True)
def _mixed_rate(snr: np.ndarray, wanted: np.ndarray, interfering: np.ndarray) -> float:
    growth = 1.0
    for link in range(len(snr)):
        if wanted[link] > 0:
            heard = 1.0
            for sender in range(len(snr)):
                heard += snr[link, sender] * interfering[sender] if sender != link else 0.0
            growth *= 1 + snr[link, link] * wanted[link] / heard
    return np.log2(growth)


@njit(cache=True)
def mixed_monotonic(snr: np.ndarray, tolerance_bit: float) -> float:
    """The optimum by the bound of Matthiesen and others: high powers for signals, and low ones for interference.

    Boxes are halved oldest first, so all those of one generation have the same shape, and need only a corner.
    """
    count = len(snr)
    corners, bounds, sides = np.zeros((1, count)), np.full(1, np.inf), np.ones(count)
    best, axis, top = 0.0, 0, np.empty(count)
    while len(corners):
        sides[axis] /= 2
        halves, their_bounds, kept = np.empty((2 * len(corners), count)), np.empty(2 * len(corners)), 0
        for parent in range(len(corners)):
            for shift in range(2 if bounds[parent] > best + tolerance_bit else 0):
                corner = halves[kept]
                for link in range(count):
                    corner[link] = corners[parent, link] + (shift * sides[link] if link == axis else 0.0)
                    top[link] = corner[link] + sides[link]
                their_bounds[kept] = _mixed_rate(snr, top, corner)
                if their_bounds[kept] > best + tolerance_bit:
                    best, kept = max(best, _mixed_rate(snr, corner, corner)), kept + 1
        corners, bounds, axis = halves[:kept], their_bounds[:kept], (axis + 1) % count
    return best
