"""MinAge straight from its definition, in plain NumPy, for the compiled code to be tested against."""

import numpy as np

import d2dopt as d2d


class Case:
    """Links with mean received powers `power[receiver, sender]` in milliwatts, and the problem that they pose."""

    def __init__(self, power, *, noise=1e-3, sinr_db=0.0, weights=None, base=None, arrival_rate=1.0, age_weight=1.0):
        self.power, self.noise, self.links = np.asarray(power, float), noise, len(power)
        self.base = np.zeros(self.links) if base is None else base
        self.threshold = np.broadcast_to(10 ** (np.asarray(sinr_db) / 10), self.links)
        self.weights, self.rate, self.age_weight = weights, arrival_rate, age_weight
        cell = {} if base is None else {"base_gain": base, "base_power_dbm": 0}
        network = d2d.Network.from_link_gains(power, power_dbm=0, noise_dbm=10 * np.log10(noise), **cell)
        self.problem = d2d.MinAge(network, arrival_rate, age_weight, sinr_db, weights)

    @classmethod
    def random(cls, seed, links=6, spread=1.0, **settings):
        """Unequal gains, thresholds and weights, with noise and a base station that both matter."""
        rng = np.random.default_rng(seed)
        power = 0.3 * np.exp(spread * rng.normal(size=(links, links)))
        np.fill_diagonal(power, rng.uniform(1, 3, links))
        varied = {"sinr_db": rng.uniform(-3, 3, links), "weights": rng.uniform(0.3, 2, links)}
        return cls(power, noise=0.05, base=rng.uniform(0, 0.1, links), **varied, **settings)

    def success(self, activity):
        scale = self.threshold / self.power.diagonal()
        beats = 1 / (1 + scale[:, None] * self.power)
        np.fill_diagonal(beats, 1)
        alone = np.exp(-scale * self.noise) / (1 + scale * self.base)
        return alone * (1 - activity + activity * beats).prod(axis=1)

    def ages(self, p):
        """The paper's (11) to (13), iterated from full buffers."""
        success = np.zeros(self.links)
        for _ in range(10_000):
            before, success = success, self.success(p * self.rate / (self.rate + (1 - self.rate) * p * success))
            if np.abs(success - before).max() < 1e-15:
                break
        with np.errstate(divide="ignore"):
            return 1 / self.rate + 1 / (p * success) - 1

    def objective(self, p):
        ages = self.ages(p)
        mean_age = np.average(ages, weights=self.weights) if self.age_weight else 0
        return self.age_weight * mean_age + (1 - self.age_weight) / np.average(1 / ages, weights=self.weights)

    def simulate(self, p, slots, thresholds=0):
        """Ages and deliveries as [slot, link], with every arrival, fade and SINR drawn literally."""
        rng, n = np.random.default_rng(99), self.links
        age, packet_age, holding = np.ones(n), np.zeros(n), np.ones(n, bool)
        ages, deliveries = np.empty((slots, n)), np.empty((slots, n), bool)
        received = self.power * rng.exponential(size=(slots, n, n))
        signal = received.diagonal(axis1=1, axis2=2)
        background = self.noise + self.base * rng.exponential(size=(slots, n))
        arrives, willing = rng.random((slots, n)) < self.rate, rng.random((slots, n)) < p
        for slot in range(slots):
            packet_age = np.where(arrives[slot], 0, packet_age + 1)
            holding |= arrives[slot]
            sends = holding & willing[slot] & (age >= thresholds)
            sinr = signal[slot] / (received[slot] @ sends - signal[slot] * sends + background[slot])
            ages[slot] = age
            deliveries[slot] = heard = sends & (sinr >= self.threshold)
            age, holding = np.where(heard, packet_age, age) + 1, holding & ~heard
        return ages, deliveries


def simulate_devices(power, links, rate, decide, slots, *, sinr_db, noise, base=0.0, direct_gain=1.0):
    """Ages and deliveries as [slot, link], for `power[receiving device, sending device]`, with one fade for each path.

    `decide(age, holding, packet_age)` gives each link's probability of sending.
    """
    rng, (tx, rx), n = np.random.default_rng(7), np.transpose(links), len(links)
    age, packet_age, holding = np.ones(n), np.zeros(n), np.ones(n, bool)
    ages, deliveries = np.empty((slots, n)), np.empty((slots, n), bool)
    received = (power * rng.exponential(size=(slots, *power.shape)))[:, rx[:, None], tx]
    signal = received.diagonal(axis1=1, axis2=2) * direct_gain
    received = received * (1 - np.eye(n))
    background = (noise + base * rng.exponential(size=(slots, len(power))))[:, rx]
    arrives, luck = rng.random((slots, n)) < rate, rng.random((slots, n))
    threshold, is_own = 10 ** (np.asarray(sinr_db) / 10), rx[:, None] == tx
    for slot in range(slots):
        packet_age, holding = np.where(arrives[slot], 0, packet_age + 1), holding | arrives[slot]
        sends = holding & (luck[slot] < decide(age, holding, packet_age))
        strong = signal[slot] >= threshold * (received[slot] @ sends + background[slot])
        ages[slot] = age
        deliveries[slot] = heard = sends & strong & ~(is_own @ sends)
        age, holding = np.where(heard, packet_age, age) + 1, holding & ~heard
    return ages, deliveries
