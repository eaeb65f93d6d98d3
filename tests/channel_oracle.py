"""Several channels from the definition, in milliwatts, by enumeration. It shares no code with the package."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import d2dopt as d2d

NOISE_MW, STATION_MW, USER_MW = 1e-9, 30.0, 3.0


@dataclass
class Site:
    """`gain[channel]` is between the devices, then the users, then one station. Devices send at up to 1 mW."""

    gain: np.ndarray
    devices: int
    links: np.ndarray | None
    labels: list
    user_channel: np.ndarray
    uplink: bool
    equal: bool

    @cached_property
    def network(self):
        n, gain = self.devices, self.gain.transpose(0, 2, 1) if self.uplink else self.gain
        cell = {"base_gain": gain[:, :n, -1:], "base_power_dbm": 10 * np.log10(STATION_MW), "uplink": self.uplink}
        if len(self.user_channel):
            cell |= {"cellular_gain": gain[:, n:-1, :n], "cellular_base_gain": gain[:, n:-1, -1:]}
        if self.uplink:
            cell["cellular_power_dbm"] = 10 * np.log10(USER_MW)
        pick = 0 if self.equal else slice(None)
        cell = {name: one[pick] if name.endswith("_gain") else one for name, one in cell.items()}
        network = d2d.Network.from_device_gains(
            self.gain[pick, :n, :n], power_dbm=0, noise_dbm=-90, links=self.links, **cell
        )
        return network.on_channels(self.labels, np.array(self.labels)[self.user_channel])

    def on(self, channel, links):
        """The gains among these links, what else each hears, and for each user there: signal and gains from senders."""
        gain, (tx, rx) = self.gain[channel], np.array(links, int).reshape(-1, 2).T
        users = self.devices + np.flatnonzero(self.user_channel == channel)
        if self.uplink:
            rest, cells = (
                gain[rx][:, users].sum(axis=1) * USER_MW,
                [(gain[-1, u] * USER_MW, gain[-1, tx]) for u in users],
            )
        else:
            rest, cells = gain[rx, -1] * STATION_MW, [(gain[u, -1] * STATION_MW, gain[u, tx]) for u in users]
        return gain[rx][:, tx], rest + NOISE_MW, cells

    def sinr(self, channel, links, power):
        """Of the links, and the least of the users."""
        gain, rest, cells = self.on(channel, links)
        heard = (gain - np.diag(gain.diagonal())) @ power + rest
        return gain.diagonal() * power / heard, min((s / (g @ power + NOISE_MW) for s, g in cells), default=np.inf)

    def fits(self, channel, links, threshold, power_control):
        power, need = np.ones(len(links)), np.array([threshold[r, s] for s, r in links])
        if power_control:
            gain, rest, _ = self.on(channel, links)
            power = np.linalg.solve(np.diag(gain.diagonal() * (1 + 1 / need)) - gain, rest) * (1 + 1e-9)
        sinr, least = self.sinr(channel, links, power)
        return ((power > 0) & (power <= 1) & (sinr >= need)).all() and least >= 10

    def schedules(self, fits):
        """Every list of links for each channel in which no device is used twice and each channel `fits`."""
        pairs = (
            itertools.permutations(range(self.devices), 2) if self.links is None else map(tuple, self.links.tolist())
        )
        offers = [(link, c) for link in pairs for c in range(len(self.gain)) if fits(c, [link])]

        def extend(chosen, busy, first):
            yield chosen
            for at, (link, c) in enumerate(offers[first:], first):
                if busy.isdisjoint(link) and (not chosen[c] or fits(c, [*chosen[c], link])):
                    yield from extend(
                        [[*on, link] if k == c else on for k, on in enumerate(chosen)], {*busy, *link}, at + 1
                    )

        return extend([[] for _ in self.gain], set(), 0)

    def measured(self, schedule):
        """The SINR of each of a schedule's links, which must be allowed and leave every user at 10 dB."""
        assert len(np.unique(schedule.links)) == schedule.links.size
        assert self.links is None or set(map(tuple, schedule.links.tolist())) <= set(map(tuple, self.links.tolist()))
        sinr, power = np.full(len(schedule), np.nan), 10 ** (schedule.power_dbm / 10)
        assert (power <= 1 + 1e-9).all()
        for channel, label in enumerate(self.labels):
            on = schedule.radio_channel == label
            sinr[on], least = self.sinr(channel, schedule.links[on], power[on])
            assert least >= 10 * (1 - 1e-9)
        return sinr


def random_site(seed, pairs=6, free=True):
    """Given pairs, links that share devices, or free pairing; two or three channels; up to three users."""
    rng = np.random.default_rng(seed)
    form, channels, users = rng.integers(2 + free), rng.integers(2, 4), rng.choice([0, 0, 1, 3])
    devices = [2 * pairs, pairs + 2, 6][form]
    xy = rng.uniform(0, 60, (devices + users + 1, 2))
    links = np.arange(devices).reshape(2, -1).T if form == 0 else None
    if form == 0:
        xy[pairs:devices] = xy[:pairs] + rng.normal(0, 9, (pairs, 2))
    if form == 1:
        links = rng.permutation(np.argwhere(~np.eye(devices, dtype=bool)))[: pairs + 2]
    xy[-1], xy[devices:-1] = (250, 30), rng.normal((215, 30), 15, (users, 2))
    gain = 1e-2 * (1 + np.linalg.norm(xy[:, None] - xy, axis=2)) ** -3.0
    equal = bool(rng.integers(2))
    gain = gain * rng.lognormal(0, 0.7, (1 if equal else channels, *gain.shape)) + np.zeros((channels, 1, 1))
    gain[:, devices:-1, :devices] *= rng.choice([1, 100])
    gain[:, -1, :devices] *= rng.choice([1, 10])
    labels = [list(range(channels)), [26, 11, 15][:channels], ["x", "y", "z"][:channels]][rng.integers(3)]
    return Site(gain, devices, links, labels, rng.integers(channels, size=users), bool(rng.integers(2)), equal)
