"""Seeded instances of sum rate with power control, and their optima by grids and SciPy. Shares no code with d2dopt."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize


class Instance(NamedTuple):
    signal: np.ndarray
    cross: np.ndarray
    weight: np.ndarray
    cellular: np.ndarray
    devices: np.ndarray


def spatial(count, random, side):
    """Signals and interference of pairs in a square, with a path loss exponent of 3.5."""
    senders = random.uniform(0, side, (count, 2))
    receivers = senders + random.normal(0, 25, (count, 2))
    snr = 1e10 / np.maximum(np.linalg.norm(receivers[:, None] - senders, axis=2), 2) ** 3.5
    return snr.diagonal().copy(), snr * (1 - np.eye(count))


def instance(seed, count, decades=4):
    """Fading, spatial or wildly uneven gains; half each with weights, zero gains, cellular users and shared devices."""
    random = np.random.default_rng(seed)
    if seed % 3 == 0:
        signal, cross = spatial(count, random, 100 * count**0.5)
    elif seed % 3 == 1:
        snr = random.exponential(10 ** random.uniform(-1, 2.5), (count, count))
        signal, cross = snr.diagonal() * random.choice([1, 5, 20]), snr
    else:
        signal, cross = 10 ** random.uniform(-1, decades + 1, count), 10 ** random.uniform(-2, decades, (count, count))
    cross, weight = cross * (1 - np.eye(count)), np.ones(count)
    if random.random() < 0.5:
        weight = random.choice([0, 0.1, 1, 1, 2.5, 7], count) * 10 ** random.uniform(-2, 2)
    if random.random() < 0.5:
        signal, cross = signal * (random.random(count) > 0.1), cross * (random.random((count, count)) > 0.3)
    shape = (random.integers(1, 4) if random.random() < 0.5 else 0, count)
    cellular = 10 ** random.uniform(-2, random.choice([0, 2]), shape) * (random.random(shape) > 0.2)
    devices = np.arange(2 * count).reshape(count, 2)
    if random.random() < 0.5:
        devices = np.array([random.choice(2 * count, 2, replace=False) for _ in range(count)])
    return Instance(signal, cross, weight, cellular, devices)


def value(case, x):
    """Of one point, or of each row."""
    return np.log1p(case.signal * x / (1 + x @ case.cross.T)) @ case.weight / np.log(2)


def feasible(case, x):
    allowed = ((x >= 0) & (x <= 1)).all(axis=-1) & (x @ case.cellular.T <= 1).all(axis=-1)
    uses = (case.devices[:, :, None] == np.unique(case.devices)).sum(axis=1, dtype=float)  # [link, device]
    return allowed & ((x > 0) @ uses <= 1).all(axis=-1)


def best_on_grid(case, points=40_000):
    """The best of a grid that is even in power and in its logarithm, with each point scaled to the nearest limit."""
    count = len(case.signal)
    half = max(2, int(points ** (1 / count)) // 2)
    levels = np.concatenate([np.linspace(0, 1, half), np.geomspace(1e-5, 1, half, endpoint=False)])
    grid = np.stack(np.meshgrid(*[levels] * count), axis=-1).reshape(-1, count)[1:]
    grid /= np.maximum(grid.max(axis=1), (grid @ case.cellular.T).max(axis=1, initial=0) * (1 + 1e-12))[:, None]
    return grid[np.argmax(np.where(feasible(case, grid), value(case, grid), -1))]


def best_of_local_starts(case, starts=6):
    """The best of SLSQP in the log powers, from the grid's best point and from random sets of links."""
    count, random = len(case.signal), np.random.default_rng(0)
    points = [best_on_grid(case)]
    for _ in range(starts):
        x = np.zeros(count)
        for link in random.permutation(count):
            if random.random() < 0.8 and not np.isin(case.devices[x > 0], case.devices[link]).any():
                x[link] = 10 ** random.uniform(-2, 0)
        points.append(x)
    return max([points[0], *(_polished(case, x) for x in points if x.any())], key=lambda x: value(case, x))


def _polished(case, start):
    on, x = start > 0, np.zeros(len(start))
    weight = case.weight / max(case.weight.max(), 1e-300)

    def loss(logs):
        x[on] = np.exp(logs)
        noise = 1 + case.cross @ x
        total = noise + case.signal * x
        slope = weight * case.signal / total + (weight / total - weight / noise) @ case.cross
        return -weight @ np.log(total / noise), -(slope * x)[on]

    rows = case.cellular[:, on]
    room = {"type": "ineq", "fun": lambda y: 1 - rows @ np.exp(y), "jac": lambda y: -rows * np.exp(y)}
    found = minimize(
        loss, np.log(start[on]), jac=True, method="SLSQP", bounds=[(-30, 0)] * on.sum(),
        constraints=[room] * bool(len(rows)), options={"ftol": 1e-13, "maxiter": 100},
    )  # fmt: skip
    x[on] = np.minimum(1, np.exp(found.x))
    return x / max(1, (case.cellular @ x).max(initial=0) * (1 + 1e-12))


def textbook_wmmse(case, steps):
    """The three updates as the paper prints them."""
    gain, v = np.sqrt(case.signal), np.ones(len(case.signal))
    squares = case.cross + np.diag(case.signal)
    for _ in range(steps):
        u = gain * v / (1 + squares @ v**2)
        w = 1 / (1 - u * gain * v)
        v = np.minimum(1, case.weight * w * u * gain / ((case.weight * w * u**2) @ squares + 1e-300))
    return v**2
