"""What a researcher would write for sum rate, sharing no code with the package.

``signal`` is each link's SNR after the gap, and ``cross[receiver, sender]`` the interference-to-noise ratios.
"""

import numpy as np
from numba import njit


def sum_rate(signal: np.ndarray, cross: np.ndarray, on: np.ndarray) -> float:
    return float(np.log2(1 + on * signal / (1 + cross @ on)).sum())


def plain_fplinq(signal: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """The three updates of Shen and Yu in NumPy, 100 times."""
    gain, power = cross + np.diag(signal), np.ones(len(signal))
    for _ in range(100):
        wanted, unwanted = signal * power, 1 + cross @ power
        z = wanted / unwanted
        y_squared = (1 + z) * wanted / (wanted + unwanted) ** 2
        power = np.minimum(y_squared * (1 + z) * signal / (y_squared @ gain) ** 2, 1)
    return power > 0.25


def chain_tree(signal: np.ndarray, cross: np.ndarray) -> float:
    """The optimum, depth first from FPLinQ's value, with chain charges and penalties between pairs of free links."""
    return _explore(signal, cross, sum_rate(signal, cross, plain_fplinq(signal, cross)))


@njit(fastmath=True)
def _total(signal: np.ndarray, noise: np.ndarray, added: np.ndarray, links: np.ndarray) -> float:
    total = 0.0
    for i in links:
        total += np.log2(1 + signal[i] / (noise[i] + added[i]))
    return total


@njit(fastmath=True)
def _explore(signal: np.ndarray, cross: np.ndarray, best: float) -> float:
    silence, stack = np.zeros(len(signal)), [(np.zeros(0, np.int64), np.arange(len(signal)), np.ones(len(signal)))]
    while stack:
        on, free, noise = stack.pop()
        value, gain = _total(signal, noise, silence, on), np.log2(1 + signal / noise)
        best, heard, bound = max(best, value), noise.copy(), value
        free = free[np.argsort(np.array([-gain[j] - _total(signal, noise, cross[:, j], on) for j in free]))]
        for j in free:
            charge = _total(signal, heard, silence, on) - _total(signal, heard, cross[:, j], on)
            share = 1.0 if charge <= gain[j] else gain[j] / charge
            for i in on:
                heard[i] += share * cross[i, j]
            gain[j] = max(gain[j] - charge, 0.0)
            bound += gain[j]
        if not len(free) or bound <= best:
            continue
        branch = free[gain[free].argmax()]
        for i in free:
            partners = free[gain[free] > 0]
            for j in partners[np.argsort(-cross[i][partners])[:5]]:
                if i != j and gain[i] > 0:
                    loss = np.log2((1 + signal[i] / heard[i]) / (1 + signal[i] / (heard[i] + cross[i, j]))) + 1e-12
                    penalty = min(loss, gain[i], gain[j])
                    heard[i] += cross[i, j] * penalty / loss
                    gain[i], gain[j], bound = gain[i] - penalty, gain[j] - penalty, bound - penalty
        if bound > best + 1e-8:
            stack.append((on, free[free != branch], noise))
            stack.append((np.append(on, branch), free[free != branch], noise + cross[:, branch]))
    return best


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
