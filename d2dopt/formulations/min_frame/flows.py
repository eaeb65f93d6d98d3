"""The packets that a frame must deliver, as the user stated them."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.radio.network import Network

MAX_PACKETS = 100_000


class Flow(NamedTuple):
    """So many packets a frame between two devices. The `route` lists the devices on the way, if it is given."""

    source: int
    destination: int
    packets: int
    route: tuple[int, ...] | None = None


def device_number(network: Network, name: str, device: Any) -> int:
    """Text is a device's name, and anything else its number."""
    if isinstance(device, str):
        return network.link(device, device)[0]
    return checks.whole(name, _whole(device), at_most=network.devices - 1)


def checked_flows(links: MaxLinks, rows: Any, routes: Any) -> tuple[Flow, ...]:
    """Each route goes to the first flow between its ends that has none yet."""
    network, flows, without_route = links.network, list[Flow](), defaultdict(list)
    for row in _each("flows", rows.itertuples(index=False) if hasattr(rows, "itertuples") else rows):
        if not hasattr(row, "__len__") or isinstance(row, str) or len(row) != 3:
            raise ValueError(f"flows must be rows of (source, destination, packets), got {row!r}")
        source, destination = (device_number(network, "a device in flows", end) for end in row[:2])
        if source == destination:
            raise ValueError(f"flows must join two devices, but one is from {network.name(source)} to itself")
        without_route[source, destination].append(len(flows))
        flows.append(Flow(source, destination, checks.whole("the packets of a flow", _whole(row[2]))))
    checks.whole("the total of packets in flows", sum(flow.packets for flow in flows), at_most=MAX_PACKETS)
    hops: list[tuple[int, int]] = []
    for given in _each("routes", () if routes is None else routes):
        route = tuple(device_number(network, "a device in routes", one) for one in _each("each of routes", given))
        if len(set(route)) < max(len(route), 2):
            raise ValueError(f"routes must each visit two devices or more, once each, got {given!r}")
        if not (waiting := without_route[route[0], route[-1]]):
            raise ValueError(f"the route {network.link_name(route)} belongs to no flow, or to one that has a route")
        flows[waiting[0]] = flows[waiting[0]]._replace(route=route)
        del waiting[0]
        hops += pairwise(route)
    if hops and not (allowed := links.allows(np.array(hops))).all():
        raise ValueError(f"routes use {network.link_name(hops[allowed.argmin()])}, which is not a link of the network")
    return tuple(flows)


def _each(name: str, values: Any) -> Iterable[Any]:
    if isinstance(values, (str, dict)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, got {type(values).__name__}")
    return values


def _whole(value: Any) -> Any:
    """A table of numbers may hold its whole ones as floats."""
    return int(value) if isinstance(value, (float, np.floating)) and float(value).is_integer() else value
