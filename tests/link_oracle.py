"""MaxLinks from its definition, in watts and plain NumPy. It shares no code with the package."""

from dataclasses import dataclass

import numpy as np

import d2dopt as d2d


@dataclass
class Instance:
    """Receivers are the devices and then the cellular users; transmitters are the devices and then the base station."""

    gain: np.ndarray
    power_dbm: np.ndarray
    noise_dbm: float
    sinr_db: np.ndarray  # [receiver, sender]
    weights: np.ndarray  # [receiver, sender]
    cellular_sinr_db: float = 5.0
    links: np.ndarray | None = None
    margin_db: float = 0.0
    max_outage: float | None = None
    required: tuple = ()

    @property
    def devices(self):
        return len(self.power_dbm) - 1

    def problem(self, shift_db=0.0, placed=False):
        """With `placed`, the devices get positions that have nothing to do with the gains."""
        n, power = self.devices, self.power_dbm + shift_db
        cell = {"base_gain": self.gain[:n, n], "base_power_dbm": power[n]}
        if placed:
            cell["xy"] = np.random.default_rng(0).random((n, 2))
        if len(self.gain) > n:
            cell |= {"cellular_gain": self.gain[n:, :n], "cellular_base_gain": self.gain[n:, n]}
        network = d2d.Network.from_device_gains(
            self.gain[:n, :n], power_dbm=power[:n], noise_dbm=self.noise_dbm + shift_db, links=self.links, **cell
        )
        pick = slice(None) if self.links is None else (self.links[:, 1], self.links[:, 0])
        return d2d.MaxLinks(
            network,
            self.sinr_db[pick],
            self.cellular_sinr_db,
            self.weights[pick],
            margin_db=self.margin_db,
            max_outage=self.max_outage,
            required=self.required,
        )

    def feasible(self, links):
        n, links = self.devices, np.array(links, dtype=int).reshape(-1, 2)
        if len(set(links.ravel())) < links.size:
            return False
        users = len(self.gain) - n
        senders, receivers = np.append(links[:, 0], n), np.append(links[:, 1], np.arange(n, n + users))
        heard = self.gain[receivers][:, senders] * 10 ** (self.power_dbm[senders] / 10)
        wanted = (np.arange(len(receivers)), np.minimum(np.arange(len(receivers)), len(links)))
        signal, heard[wanted] = heard[wanted], 0.0
        threshold_db = np.append(self.sinr_db[links[:, 1], links[:, 0]], [self.cellular_sinr_db] * users)
        threshold, noise = 10 ** ((threshold_db + self.margin_db) / 10), 10 ** (self.noise_dbm / 10)
        if self.max_outage is None:
            return bool((signal >= threshold * (heard.sum(axis=1) + noise) * (1 - 1e-12)).all())
        success = np.exp(-threshold * noise / signal) / (1 + (threshold / signal)[:, None] * heard).prod(axis=1)
        return bool((success >= 1 - self.max_outage - 1e-12).all())

    def value(self, links):
        return sum(self.weights[receiver, sender] for sender, receiver in links)

    def schedules(self):
        """Every feasible schedule that holds the required links."""

        def extend(chosen, options):
            yield chosen
            fitting = [link for link in options if self.feasible([*chosen, link])]
            for place, link in enumerate(fitting):
                yield from extend([*chosen, link], [other for other in fitting[place + 1 :] if not {*other} & {*link}])

        everything = [(i, j) for i in range(self.devices) for j in range(self.devices) if i != j]
        allowed = everything if self.links is None else [tuple(link) for link in self.links.tolist()]
        if self.feasible(self.required):
            yield from extend(list(self.required), [link for link in allowed if link not in self.required])

    def optimum(self):
        return max(map(self.value, self.schedules()), default=None)


def random_instance(seed, devices=8, pairs=9):
    """Small and dense, with every feature switched on at random."""
    rng = np.random.default_rng(seed)
    users, pairing = rng.integers(0, 3), rng.choice(["free", "pairs", "overlapping"])
    n = devices if pairing == "free" else 2 * pairs
    xy, links = rng.uniform(-50, 50, (n, 2)), None
    if pairing != "free":
        xy[pairs:] = xy[:pairs] + rng.normal(0, 9, (pairs, 2))
        links = np.arange(n).reshape(2, pairs).T
    if pairing == "overlapping":
        second_nearest = np.linalg.norm(xy[:pairs, None] - xy, axis=2).argsort(axis=1)[:, 2]
        extra = np.column_stack([np.arange(pairs), second_nearest])[: pairs // 2]
        links = rng.permutation(np.unique(np.vstack([links, links[:2, ::-1], extra]), axis=0))
    base = np.array([[130.0, 0.0]])
    receivers = np.vstack([xy, base + rng.normal(0, 35, (users, 2))])
    gain = np.maximum(np.linalg.norm(receivers[:, None] - np.vstack([xy, base]), axis=2), 0.5) ** -rng.uniform(2.5, 4)
    gain *= 10 ** rng.normal(0, rng.choice([0, 0.4]), gain.shape)
    weights = [
        np.ones((n, n)),
        rng.integers(0, 5, (n, n)) * 1.0,
        rng.uniform(0.1, 1, (n, n)),
        rng.lognormal(0, 3, (n, n)),
    ]
    instance = Instance(
        gain,
        np.append(rng.normal(10, rng.choice([0, 3]), n), 12.0),
        rng.uniform(-90, -55),
        rng.uniform(-6, 8) + rng.normal(0, rng.choice([0, 2]), (n, n)),
        weights[rng.integers(4)] * rng.choice([1, 1, 1e-7, 1e9]),
        links=links,
        margin_db=rng.choice([0, 0, 2]),
        max_outage=rng.choice([None, None, None, 0.2, 0.8]),
    )
    if rng.random() < 0.2:
        nearest = np.linalg.norm(xy[:, None] - xy, axis=2).argsort(axis=1)[:, 1]
        pool = np.column_stack([np.arange(n), nearest]) if links is None else links
        instance.required = tuple(map(tuple, rng.permutation(pool)[: rng.integers(1, 4)].tolist()))
    return instance


def cell_instance(network, sinr_db=10.0):
    """A network from `random_cell` with the default physics, rebuilt from its positions alone."""
    n, senders = network.devices, np.vstack([network.xy, [(0, 0)]])
    distance = np.linalg.norm(np.vstack([network.xy, network.cellular.user_xy])[:, None] - senders, axis=2)
    every = np.broadcast_to(1.0, (n, n))
    return Instance(np.maximum(distance, 0.01) ** -3.0, np.append([10.0] * n, 30.0), -100, every * sinr_db, every, 10)
