"""MinFrame: the fewest slots in which every given link gets its demand."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.radio.network import Network

MAX_FRAME_LINKS = 10_000
MAX_TOTAL_DEMAND = 1_000_000


@dataclass(frozen=True, eq=False)
class MinFrame:
    """Minimise the number of slots in a TDMA frame that gives every link its demand.

    With ``x[s]`` the number of times that the frame uses schedule ``s``, the problem is::

        minimise    sum(x[s] for every feasible schedule s of `links`)
        subject to  sum(x[s] for the schedules s that hold link i) >= demand[i]

    A link that can never be on, not even alone, does not make the problem infeasible. It is left out, and listed in
    `Frame.unserved`. Pass the problem to `solve` or `compare`, or use `solve_frame` to state and solve it in one call.

    Parameters
    ----------
    links : MaxLinks
        The constraints of one slot, on a network with ``N`` given links. Its thresholds, margin and outage limit hold
        in every slot, and its required links are on in every slot. Its weights play no part.
    demand : int or array_like of int, shape (N,), default 1
        The slots that each link needs in one frame, in the order of the given links. Zero leaves a link out.

    Attributes
    ----------
    demand_per_link : ndarray of int, shape (N,)
        `demand`, checked and with one value for each given link.

    Raises
    ------
    ValueError
        If the network has no given links, a demand is not a whole number of zero or more, the demands add up to more
        than 1,000,000, or more than 10,000 links that can work have a demand.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> gain = [[1, 1, 0], [1, 1, 0], [0, 0, 1]]  # The first two links jam each other.
    >>> network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90)
    >>> result = d2d.solve(d2d.MinFrame(d2d.MaxLinks(network), demand=2))
    >>> print(result.status, result.objective)
    optimal 4
    """

    links: MaxLinks
    demand: ArrayLike = field(default=1, repr=False)

    demand_per_link: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if (given := checks.instance("links", self.links, MaxLinks).network.links) is None:
            raise ValueError("a frame needs given links: build the network from pairs, or pass links=")
        self.network.require_one_channel("MinFrame")
        if self.links.power_control:
            raise ValueError("a frame is sent at full power: it cannot be combined with power_control")
        demand = checks.non_negative("demand", 1 if self.demand is None else self.demand)
        checks.require("demand", demand, demand % 1 == 0, "whole")
        checks.require("demand", demand, demand <= MAX_TOTAL_DEMAND, f"at most {MAX_TOTAL_DEMAND:,}")
        vars(self).update(demand_per_link=checks.one_each("demand", demand, len(given), "given link").astype(np.int64))
        checks.whole("the total demand", self.demand_per_link.sum(), at_most=MAX_TOTAL_DEMAND)
        if len(given) > MAX_FRAME_LINKS:
            served = np.count_nonzero(self.demand_per_candidate)
            checks.whole("the number of links in a frame", served, at_most=MAX_FRAME_LINKS)

    @property
    def network(self) -> Network:
        """The network of `links`."""
        return self.links.network

    @property
    def given_links(self) -> np.ndarray:
        """The network's (sender, receiver) rows, of shape (N, 2)."""
        return np.asarray(self.network.links)

    @cached_property
    def demand_per_candidate(self) -> np.ndarray:
        """The demand in slots of each row of ``links.candidates``, the links that work alone."""
        position, demand = self.links.locate(self.given_links), np.zeros(len(self.links.candidates), np.int64)
        demand[position[position >= 0]] = self.demand_per_link[position >= 0]
        return demand
