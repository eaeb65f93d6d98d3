"""Frames on a mesh from their definition, packet by packet and in watts. It shares no code with the package."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, permutations, product

import numpy as np

import d2dopt as d2d

LABELS = (15, 20, 25)


@dataclass
class Mesh:
    """Radio ``devices`` is a base station as a sender, and as a receiver its user, who is on the first channel."""

    gain: np.ndarray  # [channel, receiver, sender], with every power at 1 W.
    noise_w: float
    sinr_db: float = 6.0
    user: bool = False
    two_way: bool = False
    hopping: bool = False
    power_control: bool = False
    max_outage: float | None = None
    margin_db: float = 0.0
    links: list | None = None
    known: dict = field(default_factory=dict, init=False)

    @property
    def devices(self):
        return self.gain.shape[1] - 1

    @property
    def lanes(self):
        return range(len(self.gain))

    def problem(self, **options):
        n, cell = self.devices, {}
        if self.user:
            cell = {"base_gain": self.gain[:, :n, n:], "cellular_gain": self.gain[:, n:, :n], "base_power_dbm": 30}
            cell["cellular_base_gain"] = self.gain[:, n:, n:]
        network = d2d.Network.from_device_gains(
            self.gain[:, :n, :n], power_dbm=30, noise_dbm=30 + 10 * np.log10(self.noise_w), links=self.links, **cell
        ).on_channels(LABELS[: len(self.gain)])
        options |= {name: getattr(self, name) for name in ("two_way", "power_control", "max_outage", "margin_db")}
        return d2d.MaxLinks(network, self.sinr_db, self.sinr_db, **options)

    def heard(self, channel, links, powers):
        """Whether these links and any cellular user are all heard at once."""
        n, threshold = self.devices, 10 ** ((self.sinr_db + self.margin_db) / 10)
        sending = dict(zip((sender for sender, _ in links), powers, strict=True)) | ({n: 1.0} if self.user else {})
        for sender, receiver in [*links, *[(n, n)] * (self.user and channel == 0)]:
            watts = {other: power * self.gain[channel, receiver, other] for other, power in sending.items()}
            signal = watts.pop(sender)
            if self.max_outage is None:
                if signal < threshold * (sum(watts.values()) + self.noise_w) * (1 - 1e-9):
                    return False
            elif (
                np.exp(-threshold * self.noise_w / signal)
                / np.prod([1 + threshold * w / signal for w in watts.values()])
                < 1 - self.max_outage - 1e-9
            ):
                return False
        return True

    def heard_both_ways(self, channel, links, powers):
        back = [(receiver, sender) for sender, receiver in links]
        return self.heard(channel, links, powers) and (not self.two_way or self.heard(channel, back, [1] * len(back)))

    def fits(self, lane, links):
        """Whether links without a common device can share a channel, or an offset."""
        if (lane, links) not in self.known:
            powers = np.ones(len(links))
            if self.power_control and links:
                (senders, receivers), threshold = np.array(links).T, 10 ** ((self.sinr_db + self.margin_db) / 10)
                gain, floor = (
                    self.gain[lane][receivers][:, senders],
                    self.noise_w + self.user * self.gain[lane, receivers, -1],
                )
                powers = np.linalg.solve(np.diag(gain.diagonal() * (1 + 1 / threshold)) - gain, floor)
            channels = self.lanes if self.hopping else [lane]
            in_range = ((powers > 0) & (powers <= 1)).all()
            self.known[lane, links] = in_range and all(self.heard_both_ways(one, links, powers) for one in channels)
        return self.known[lane, links]

    def slot_fits(self, links):
        """Whether some choice of lanes lets these links share a slot."""
        return len({device for link in links for device in link}) == 2 * len(links) and any(
            all(
                self.fits(lane, tuple(link for link, own in zip(links, lanes, strict=True) if own == lane))
                for lane in self.lanes
            )
            for lanes in product(self.lanes, repeat=len(links))
        )

    def usable(self):
        return [link for link in self.links or permutations(range(self.devices), 2) if self.slot_fits((link,))]

    def routes(self, source, destination):
        usable, growing = self.usable(), [(source,)]
        while growing:
            if (route := growing.pop())[-1] == destination:
                yield route
            else:
                growing += [(*route, b) for a, b in usable if a == route[-1] and b not in route]

    def reaches(self, destination):
        usable, reached = self.usable(), {destination}
        while more := {a for a, b in usable if b in reached} - reached:
            reached |= more
        return reached

    def fewest_slots(self, choices, packets):
        """Breadth first over where each packet is, for every choice of one route for each flow."""
        best = np.inf
        for routes in sorted(product(*choices), key=lambda routes: sum(map(len, routes))):
            paths = [route for route, count in zip(routes, packets, strict=True) for _ in range(count)]
            states, goal, slots = {(0,) * len(paths)}, tuple(len(path) - 1 for path in paths), 0
            while goal not in states and slots < best:
                states, slots = {after for state in states for after in self._moves(paths, state)}, slots + 1
                states = {one for one in states if slots + max(np.subtract(goal, one)) < best}
            best = min(best, slots)
        return best

    def _moves(self, paths, state, first=0, links=()):
        for packet in range(first, len(paths)):
            if len(hop := paths[packet][state[packet] : state[packet] + 2]) == 2 and self.slot_fits((*links, hop)):
                yield (after := (*state[:packet], state[packet] + 1, *state[packet + 1 :]))
                yield from self._moves(paths, after, packet + 1, (*links, hop))

    def replay(self, frame, flows=None):
        """Run the frame's table as the devices would. With hopping, once from each position in the list of channels.

        Returns the transmissions on each link; and with flows, each one's route and latency, and the largest queue.
        """
        table = frame.table()
        rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
        rows = [row for row in rows if row["slot"] is not None]
        served = {row["flow"] for row in rows} if flows else set()
        held = {number: Counter({flows[number][0]: flows[number][2]}) for number in served}
        hops, latency, queue = {number: set() for number in served}, {}, 0
        for slot in range(len(frame)):
            now = [row for row in rows if row["slot"] == slot]
            assert len({row[end] for row in now for end in ("sender", "receiver")}) == 2 * len(now) > 0
            for start in self.lanes if self.hopping else [0]:
                for channel in self.lanes:
                    if self.hopping:
                        on = [row for row in now if (start + slot + row["offset"]) % len(self.gain) == channel]
                    else:
                        on = [row for row in now if row.get("radio_channel", LABELS[0]) == LABELS[channel]]
                    watts = [10 ** (row.get("power_dbm", 30) / 10 - 3) for row in on]
                    assert max(watts, default=0) <= 1 + 1e-12
                    assert self.heard_both_ways(channel, [(row["sender"], row["receiver"]) for row in on], watts)
            waiting = sum(
                (Counter({at: n for at, n in own.items() if at != flows[k][1]}) for k, own in held.items()), Counter()
            )
            queue = max(queue, *waiting.values(), 0)
            assert not flows or all(held[row["flow"]][row["sender"]] > 0 for row in now)
            for row in now if flows else ():
                held[row["flow"]].update({row["sender"]: -1, row["receiver"]: 1})
                hops[row["flow"]].add((row["sender"], row["receiver"]))
                latency[row["flow"]] = slot + 1
        for number in served:
            assert +held[number] == {flows[number][1]: flows[number][2]}
            assert hops[number] == set(pairwise(frame.routes[number]))
        links = Counter((row["sender"], row["receiver"]) for row in rows)
        assert self.links is None or links.keys() <= set(self.links)
        return links, latency, queue


def random_mesh(seed, devices, **fixed):
    """Devices in a strip with about five neighbours each, unequal channels and directions, and random options."""
    rng = np.random.default_rng(seed)
    xy = rng.random((devices + 1, 2)) * (1.1, 0.4) * np.sqrt(devices)
    distance = np.linalg.norm(xy[:, None] - xy, axis=2) + 0.05
    gain = distance**-3.5 * 10 ** rng.normal(0, 0.25, (rng.integers(1, 4), devices + 1, devices + 1))
    gain[:, :-1, -1] *= 1e-3
    gain[:, -1, :-1] *= 0.1
    gain[:, -1, -1] = 10
    power_control = bool(rng.random() < 0.25)
    options = {"user": rng.random() < 0.3, "margin_db": rng.choice([0.0, 1.0]), "power_control": power_control}
    if not power_control:
        options |= {"two_way": bool(rng.random() < 0.6), "hopping": bool(rng.random() < 0.4)}
        options["max_outage"] = 0.5 if rng.random() < 0.2 else None
    return Mesh(gain, 0.08, rng.choice([0.0, 6.0]), **options | fixed)
