"""A frame as one list of transmissions, and what every receiver hears of them, computed in watts from the network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.radio.network import Network

_BLOCK = 512


class Transmissions(NamedTuple):
    """One entry each. A lane is the position of a radio channel, or with hopping a channel offset."""

    slot: np.ndarray
    links: np.ndarray
    lane: np.ndarray
    flow: np.ndarray  # Without flows, the position of the given link.
    power_share: np.ndarray

    def take(self, chosen: np.ndarray | slice) -> "Transmissions":
        return Transmissions(*(column[chosen] for column in self))

    def in_order(self) -> "Transmissions":
        """By slot, lane, sender and receiver."""
        return self.take(np.lexsort((self.links[:, 1], self.links[:, 0], self.lane, self.slot)))

    @property
    def group(self) -> np.ndarray:
        """A number that is shared by those that always share a channel. They must be `in_order`."""
        return np.cumsum((np.diff(self.slot, prepend=-1) != 0) | (np.diff(self.lane, prepend=-1) != 0))


class Heard(NamedTuple):
    """On one channel and in one direction. The cellular arrays are ``[transmission, user]``."""

    problem: MaxLinks  # Of that channel.
    back: bool  # Whether these are the acknowledgements.
    rows: np.ndarray  # The transmissions that use the channel.
    sinr: np.ndarray
    outage: np.ndarray
    cellular_sinr: np.ndarray
    cellular_outage: np.ndarray


def heard_of(
    channels: Sequence[MaxLinks], sent: Transmissions, hopping: bool, threshold: np.ndarray, margin: float = 1.0
) -> Iterator[Heard]:
    """What is heard of `sent`, which is in order. Outages are of each row's linear `threshold` times the `margin`."""
    group, threshold = sent.group, np.broadcast_to(threshold, sent.slot.shape)
    for lane, problem in enumerate(channels):
        if len(rows := np.flatnonzero(hopping | (sent.lane == lane))):
            for back in (False, True)[: 1 + problem.two_way]:
                links = sent.links[rows, :: -1 if back else 1]
                share = np.ones(len(rows)) if back else sent.power_share[rows]
                at_links = _at_links(problem, links, share, group[rows], threshold[rows] * margin)
                yield Heard(
                    problem, back, rows, *at_links, *_at_users(problem, links[:, 0], share, group[rows], margin)
                )


@np.errstate(all="ignore")
def _at_links(
    problem: MaxLinks, links: np.ndarray, share: np.ndarray, group: np.ndarray, threshold: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    network, (senders, receivers) = problem.network, links.T
    signal_w, total_w = network.signal_w(links) * share, network.background_w[receivers]
    sensitivity = threshold / signal_w
    strain = sensitivity * network.noise_w[receivers]
    strain += np.log1p(sensitivity[:, None] * network.cellular.at_devices_w[receivers]).sum(axis=1)
    first, end = group.searchsorted(group), group.searchsorted(group, "right")
    for top in range(0, len(group), _BLOCK):
        rows = np.arange(top, min(top + _BLOCK, len(group)))
        others = (end - first - 1)[rows]
        victim = rows.repeat(others)
        culprit = first[victim] + np.arange(len(victim)) - (others.cumsum() - others).repeat(others)
        culprit += culprit >= victim
        heard_w = _interference_w(network, senders[culprit], receivers[victim]) * share[culprit]
        total_w[rows] += np.bincount(victim - top, heard_w, len(rows))
        strain[rows] += np.bincount(victim - top, np.log1p(sensitivity[victim] * heard_w), len(rows))
    return np.where(signal_w > 0, signal_w / total_w, 0.0), np.where(signal_w > 0, -np.expm1(-strain), 1.0)


def _interference_w(network: Network, senders: np.ndarray, receivers: np.ndarray) -> np.ndarray:
    """Pair by pair. `along` may give a survey's signal and not its interference, so that is read as a matrix."""
    if network.paths.on_demand:
        return np.asarray(network.paths.along(np.column_stack([senders, receivers])) * network.power_w[senders])
    rows, columns = (np.bincount(ends).astype(bool) for ends in (receivers, senders))
    matrix = network.received_w(np.flatnonzero(rows), np.flatnonzero(columns))
    return np.asarray(matrix[rows.cumsum()[receivers] - 1, columns.cumsum()[senders] - 1])


@np.errstate(all="ignore")
def _at_users(
    problem: MaxLinks, senders: np.ndarray, share: np.ndarray, group: np.ndarray, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    cellular, (_, first, member_of) = problem.network.cellular, np.unique(group, return_index=True, return_inverse=True)
    sensitivity = problem.cellular_threshold * margin / cellular.signal_w
    heard_w = cellular.gain.T[senders] * (problem.network.power_w[senders] * share)[:, None]
    total_w = cellular.noise_w + cellular.interference_w.sum(axis=1) + np.add.reduceat(heard_w, first)
    strain = sensitivity * cellular.noise_w + np.log1p(sensitivity[:, None] * cellular.interference_w).sum(axis=1)
    strain = strain + np.add.reduceat(np.log1p(sensitivity * heard_w), first)
    return (cellular.signal_w / total_w)[member_of], -np.expm1(-strain)[member_of]


def least_sinr(channels: Sequence[MaxLinks], sent: Transmissions, hopping: bool) -> tuple[np.ndarray, np.ndarray]:
    """The worst over the channels: each SINR in dB as ``[direction, transmission]``, and the data's outage."""
    sinr, outage = np.full((1 + channels[0].two_way, len(sent.slot)), np.inf), np.zeros(len(sent.slot))
    for heard in heard_of(channels, sent, hopping, channels[0].thresholds_of(sent.links)):
        sinr[int(heard.back), heard.rows] = np.minimum(sinr[int(heard.back), heard.rows], heard.sinr)
        if not heard.back:
            outage[heard.rows] = np.maximum(outage[heard.rows], heard.outage)
    with np.errstate(divide="ignore"):
        return 10 * np.log10(sinr), outage * (np.nan if channels[0].network.has_fast_fading else 1)


def largest_queue(sent: Transmissions, sources: np.ndarray, destinations: np.ndarray, devices: int) -> np.ndarray:
    """The most packets that each device holds at once. Each goes from its flow's source to its destination."""
    senders, receivers = sent.links.T
    held = np.bincount(senders[senders == sources[sent.flow]], minlength=devices).tolist()
    most, stays = held.copy(), (receivers != destinations[sent.flow]).tolist()
    for sender, receiver, kept in zip(senders.tolist(), receivers.tolist(), stays, strict=True):
        held[sender] -= 1
        held[receiver] += kept
        most[receiver] = max(most[receiver], held[receiver])
    return np.array(most)


def follow(sent: Transmissions, flows: Sequence[tuple[int, int, int, object]]) -> list[tuple[int, ...] | None]:
    """Replay the packets. Gives the route of each flow whose hops, which are in order, bring all its packets and no
    more along one route, each hop in a later slot than the one before. For any other flow it gives ``None``."""
    slots: list[dict[int, dict[int, list[int]]]] = [{} for _ in flows]  # By flow, sender and receiver.
    for flow, (sender, receiver), slot in zip(sent.flow.tolist(), sent.links.tolist(), sent.slot.tolist(), strict=True):
        slots[flow].setdefault(sender, {}).setdefault(receiver, []).append(slot)
    routes: list[tuple[int, ...] | None] = []
    for (source, destination, packets, given), hops in zip(flows, slots, strict=True):
        route, arrived = [source], [-1] * packets
        while route[-1] != destination and len(onward := hops.pop(route[-1], {})) == 1:
            ((receiver, left),) = onward.items()
            if len(left) != packets or any(out <= came for came, out in zip(arrived, left, strict=True)):
                break
            route, arrived = [*route, receiver], left
        routes.append(tuple(route) if route[-1] == destination and not hops and given in (None, tuple(route)) else None)
    return routes
