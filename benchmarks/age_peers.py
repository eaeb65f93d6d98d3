"""What a skilled user would write in NumPy and SciPy instead of using d2dopt. Nothing here imports d2dopt.

Each takes the linear ``gain[receiver, transmitter]`` and the noise over the transmit power. The threshold is 0 dB.
"""

import numpy as np
from scipy.optimize import brentq, minimize, minimize_scalar


def _coupling(gain: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray]:
    signal = gain.diagonal()
    outage = gain / (gain + signal[:, None])
    np.fill_diagonal(outage, 0)
    return outage, np.exp(-noise / signal)


def lbfgs(gain: np.ndarray, noise: float) -> float:
    """The least mean age with full buffers, by L-BFGS-B on its logarithm over the logarithms of the probabilities."""
    outage, solo = _coupling(gain, noise)
    scratch = np.empty_like(outage)

    def value_and_slope(log_p: np.ndarray) -> tuple[float, np.ndarray]:
        p = np.exp(log_p)
        np.subtract(1, np.multiply(outage, p, out=scratch), out=scratch)
        ages = 1 / (solo * p * scratch.prod(axis=1))
        shares = ages / ages.sum()
        return np.log(ages.mean()), p * (shares @ np.divide(outage, scratch, out=scratch)) - shares

    start = -np.log(np.maximum(1 + outage.sum(axis=0), 2))
    settings = {"ftol": 1e-9, "gtol": 1e-12}
    best = minimize(
        value_and_slope, start, method="L-BFGS-B", jac=True, bounds=[(-20, 0)] * len(gain), options=settings
    )
    return float(np.exp(best.fun))


def sweeps(gain: np.ndarray, noise: float, age_weight: float, count: int = 20) -> float:
    """The objective after the paper's sweeps from the best common probability, each link by Brent's root-finder."""
    outage, solo = _coupling(gain, noise)
    links, by_sender = len(gain), outage.T.copy()

    def objective(p: np.ndarray) -> float:
        throughput = p * solo * (1 - outage * p).prod(axis=1)
        return age_weight * np.mean(1 / throughput) + (1 - age_weight) / throughput.mean()

    def slope(x: float, own: float, others: np.ndarray, column: np.ndarray, total: float, change: float) -> float:
        return (
            others @ (1 - column * x) ** -2 - own / x**2 - (1 - age_weight) * links * change / (total + change * x) ** 2
        )

    p = np.full(links, minimize_scalar(lambda x: np.log(objective(np.full(links, x))), bounds=(1e-4, 1)).x)
    success = solo * (1 - outage * p).prod(axis=1)
    for _ in range(count):
        for j, column in enumerate(by_sender):
            success /= 1 - column * p[j]
            throughput = p * success
            others, total = age_weight / links * column / throughput, throughput.sum() - throughput[j]
            terms = age_weight / links / success[j], others, column, total, success[j] - throughput @ column
            p[j] = 1.0 if slope(1.0, *terms) <= 0 else brentq(slope, 1e-9, 1.0, terms, rtol=1e-8)
            success *= 1 - column * p[j]
    return objective(p)


def simulated_age(gain: np.ndarray, noise: float, p: np.ndarray, arrival_rate: float, slots: int) -> float:
    """The mean age, one slot at a time, with the fading integrated out."""
    outage, solo = _coupling(gain, noise)
    rng, spared, links = np.random.default_rng(0), 1 - outage, len(p)
    arrived, received = np.zeros(links), np.full(links, -1.0)  # When the newest such packet was born.
    total = 0.0
    for slot in range(slots):
        arrival, luck = rng.random((2, links))
        arrived[arrival < arrival_rate] = slot
        total += slot - received.sum() / links
        on = np.flatnonzero((arrived > received) & (luck < p))
        heard = on[luck[on] < p[on] * solo[on] * spared[on[:, None], on].prod(axis=1)]
        received[heard] = arrived[heard]
    return total / slots
