"""The guard against collapse, on links that jam each other. ``python -m benchmarks.collapse [TABLE ...]``.

The tables `alone` and `inside` take several minutes.
"""

import itertools

import numpy as np

import d2dopt as d2d
from benchmarks.tables import Rows, print_chosen
from tests.age_chain import exact_ages

COMMON = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
RATES = (0.01, 0.05, 0.1, 0.15, 0.2, 0.27, 0.34, 0.45, 0.7)
HEADINGS = "Cases", "Over the best common probability: mean", "Worst", "Over the reported age: mean", "Worst"
TARGET = "Target", "", "", "+15%", "", "+30%"


def ring(links: int, reach: int = 1) -> np.ndarray:
    """``[receiver, sender]`` is 1 where the sender jams the receiver."""
    return sum(np.roll(np.eye(links), -step, axis=1) for step in range(1, reach + 1))


def star(links: int) -> np.ndarray:
    return np.outer(np.arange(links) > 0, np.arange(links) == 0) * 1.0


def grid(line: np.ndarray) -> np.ndarray:
    return np.kron(line, np.eye(len(line))) + np.kron(np.eye(len(line)), line)


def mutual(jams: np.ndarray) -> np.ndarray:
    return np.maximum(jams, jams.T)


SHAPES = {
    "Rings: each jams the next": [ring(links) for links in (3, 4, 5, 7, 30)],
    "Rings: each jams the next two": [ring(links, 2) for links in (4, 5, 7, 30)],
    "Rings: each jams the next four": [ring(links, 4) for links in (7, 12)],
    "Rings: mutual": [mutual(ring(links)) for links in (2, 3, 4, 5, 7, 30)],
    "All jam all": [1 - np.eye(links) for links in (6, 15, 50)],
    "Stars": [star(8), star(8).T, mutual(star(4)), mutual(star(12))],
    "Chains": [np.eye(3, k=1), np.eye(12, k=1), mutual(np.eye(6, k=1))],
    "Grids": [grid(np.eye(4, k=1)), grid(ring(4)), mutual(grid(ring(8))), mutual(grid(np.eye(5, k=1)))],
}


def excess(problem: d2d.MinAge, slots: int, rival_slots: int) -> tuple[float, float]:
    """How far the simulated age lies over that of the best common probability, and over the reported."""
    policy = d2d.solve(problem).solution
    age, best = d2d.simulate(problem, policy, slots).mean_age, np.inf
    for p in COMMON:
        if (rival := d2d.simulate(problem, p, rival_slots).mean_age) > 1.1 * best:
            break
        best = min(best, rival)
    return age / best - 1, age / policy.mean_age - 1


def row(name: str, cases: list[tuple[float, float]]) -> tuple[object, ...]:
    return name, len(cases), *(f"{f(column):+.1%}" for column in zip(*cases, strict=True) for f in (np.mean, max))


def alone(cases_each: int = 4, slots: int = 2_000_000, seed: int = 2) -> Rows:
    """Rates of 0.01 to 0.9, thresholds of -10 to 10 dB, and jammers 0 to 60 dB over what a link can bear."""
    yield "Shape", *HEADINGS
    rng = np.random.default_rng(seed)
    for name, shapes in SHAPES.items():
        cases = []
        for jams in shapes:
            for case in range(cases_each):
                rate, sinr_db = 0.01 * 90 ** ((case + rng.random()) / cases_each), rng.uniform(-10, 10)
                level_db = 60 * rng.random() ** 2 - sinr_db + rng.choice([0, 5]) * rng.normal(size=jams.shape)
                gain, noise_dbm = np.eye(len(jams)) + jams * 10 ** (level_db / 10), rng.choice([-90, -10, -3]) - sinr_db
                network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=noise_dbm)
                rival_slots = round(min(slots, 3e4 / min(rate, 0.2) / len(jams)))
                cases.append(excess(d2d.MinAge(network, rate, sinr_db=sinr_db), slots, rival_slots))
        yield row(name, cases)
    yield TARGET


def inside(sizes: tuple[int, ...] = (600, 5200), slots: int = 2_000_000, seed: int = 2) -> Rows:
    """One shape among quiet links, too few to move the mean. The figures are for the shape's own links.

    The others are too far away to reach it, so the shape is simulated alone, under the probabilities that it was given.
    """
    yield "Links in all", *HEADINGS
    rng = np.random.default_rng(seed)
    for links in sizes:
        cases = []
        for count, twice in ((2, False), (3, False), (4, False), (7, False), (30, False), (5, True), (7, True)):
            for rate in (0.01, 0.03, 0.1, 0.2, 0.4, 0.9):
                # Each receiver stands beside the next sender, or between the next two.
                corners = 100 * np.exp(2j * np.pi * np.arange(count) / count)
                near = (np.roll(corners, 1) + np.roll(corners, 2)) / 2 if twice else np.roll(corners, 1)
                others = 1e5 * (1 + np.arange(links - count) % 80 + 1j * (np.arange(links - count) // 80))
                tx, rx = np.append(corners, others), np.append(near * rng.uniform(0.6, 0.99), others + 10)
                radio = {"channel": d2d.PowerLaw(4), "power_dbm": 20, "noise_dbm": -150}
                settings = {"arrival_rate": rate, "sinr_db": rng.uniform(-10, 20)}
                tx, rx = (np.column_stack([end.real, end.imag]) for end in (tx, rx))
                whole = d2d.solve(d2d.MinAge(d2d.Network.from_pairs(tx, rx, **radio), **settings)).solution
                part = d2d.MinAge(d2d.Network.from_pairs(tx[:count], rx[:count], **radio), **settings)
                age = d2d.simulate(part, whole.probabilities[:count], slots).mean_age
                best = min(d2d.simulate(part, p, round(1e4 / rate / count)).mean_age for p in COMMON)
                cases.append((age / best - 1, age / whole.age[:count].mean() - 1))
        yield row(f"{links:,}", cases)
    yield TARGET


def groups(links: int = 300) -> Rows:
    """Shapes of up to 7 links among quiet ones, by their exact Markov chain. The figures are for their own links."""
    yield "Shape", *HEADINGS
    for name, shapes in SHAPES.items():
        cases = []
        for jams, rate, strength in itertools.product(shapes, RATES, (1, 4, 30, 1e4)):
            if (count := len(jams)) <= 7:
                gain = np.eye(links)
                gain[:count, :count] = power = np.eye(count) + strength * jams
                network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90)
                policy = d2d.solve(d2d.MinAge(network, rate)).solution
                age = exact_ages(power, policy.probabilities[:count], rate).mean()
                best = min(
                    exact_ages(power, p, rate).mean() for p in (*COMMON[3:-1], 0.99)
                )  # At 1 the chain is singular.
                cases.append((age / best - 1, age / policy.age[:count].mean() - 1))
        if cases:
            yield row(name, cases)
    yield TARGET


def gateways(slots: int = 500_000, seed: int = 2) -> Rows:
    """Sensors 10 to 30 m from one gateway, which together offer 0.1 to 3 packets a slot, at -10 to 10 dB."""
    yield "Sensors", "Other links", *HEADINGS
    rng = np.random.default_rng(seed)
    for count, quiet in itertools.product((3, 10, 50), (0, 5200)):
        cases = []
        for case, load in enumerate((0.1, 0.2, 0.3, 0.45, 0.7, 1, 1.5, 3)):
            others = 1e5 * (1 + np.arange(quiet) % 80 + 1j * (np.arange(quiet) // 80))
            sensors = rng.uniform(10, 30, count) * np.exp(2j * np.pi * rng.random(count))
            places, pairs = np.concatenate([[0], sensors, others, others + 10]), 1 + count + np.arange(quiet)
            links = np.column_stack([np.arange(1, 1 + count + quiet), np.append([0] * count, pairs + quiet)])
            rate = np.minimum(1, load / count * 3 ** (case % 2 * rng.uniform(-1, 1, len(links))))
            radio, sinr_db = {"channel": d2d.PowerLaw(4), "power_dbm": 20, "noise_dbm": -150}, rng.uniform(-10, 10)
            xy = np.column_stack([places.real, places.imag])
            whole, part = (
                d2d.MinAge(d2d.Network.from_devices(xy, links=links[:n], **radio), rate[:n], sinr_db=sinr_db)
                for n in (len(links), count)
            )
            policy = d2d.solve(whole).solution
            age = d2d.simulate(part, policy.probabilities[:count], slots).mean_age
            best = min(d2d.simulate(part, p, slots // 10).mean_age for p in COMMON if p * count < 15)
            cases.append((age / best - 1, age / policy.age[:count].mean() - 1))
        yield count, *row(f"{quiet:,}", cases)
    yield "", *TARGET


def quick() -> Rows:
    return alone(cases_each=2, slots=200_000)


if __name__ == "__main__":
    print_chosen({table.__name__: table for table in (quick, alone, inside, groups, gateways)})
