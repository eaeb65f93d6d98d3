"""MinAge: the access probabilities that keep every receiver's data fresh."""

import copy
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.formulations.harm import Harm
from d2dopt.radio.network import Network

MAX_LINKS = 250_000

# Below these, ages and their squares would leave the range of a float.
_LEAST_CLEAR = 1e-60
_LEAST_ARRIVAL_RATE = 1e-9


@dataclass(frozen=True, eq=False)
class MinAge:
    """Minimise ``age_weight * mean(age) + (1 - age_weight) / mean(throughput)`` over access probabilities.

    In each slot a fresh packet reaches each sender with probability `arrival_rate` (the paper's xi) and replaces any
    that waits. A sender that holds a packet transmits with its own probability, and succeeds if its SINR under
    Rayleigh fading reaches `sinr_db`. Ages are in slots and throughputs in packets per slot. `age_weight` is the
    paper's lambda.

    `sinr_db` and `weights` are scalars or one value per link. The weights make both means weighted means. A base
    station interferes in every slot.
    """

    network: Network
    arrival_rate: float = 1.0
    age_weight: float = 1.0
    sinr_db: ArrayLike = 0.0
    weights: ArrayLike | None = field(default=None, repr=False)

    links: np.ndarray = field(init=False, repr=False)  # The network's (sender, receiver) rows, in its order.
    weight: np.ndarray = field(init=False, repr=False)  # The weights, scaled to sum to 1.
    clear: np.ndarray = field(init=False, repr=False)  # Each link's chance of success with all others silent (rho).
    harm: Harm = field(init=False, repr=False)

    def __post_init__(self) -> None:
        network, links = self.network, _given_links(self.network)
        self._set_rates(self.arrival_rate, self.age_weight)
        threshold = checks.one_each("sinr_db", checks.from_decibels("sinr_db", self.sinr_db), len(links), "link")
        sensitivity = threshold / np.maximum(network.signal_w(links), 1e-100)
        receivers = links[:, 1]
        clear = np.exp(-sensitivity * network.noise_w[receivers])
        clear /= (1 + sensitivity[:, None] * network.cellular.at_devices_w[receivers]).prod(axis=1)  # Each fades alone.
        weight = _shares(self.weights, len(links))
        vars(self).update(links=links, weight=weight, clear=clear, harm=Harm(network, links, sensitivity))
        self._require_delivery()

    @property
    def idle_slots(self) -> float:
        """The mean number of slots for which a buffer stays empty after a delivery (q)."""
        return (1 - self.arrival_rate) / self.arrival_rate

    @cached_property
    def useful(self) -> np.ndarray:
        """Whether each link's deliveries can improve the objective. The others do best to stay silent."""
        return (self.weight > 0) & (self.clear >= _LEAST_CLEAR)

    def at(self, *, arrival_rate: float | None = None, age_weight: float | None = None) -> "MinAge":
        """The same problem at another arrival rate or age weight. The two share their harm matrix."""
        other = copy.copy(self)
        other._set_rates(
            self.arrival_rate if arrival_rate is None else arrival_rate,
            self.age_weight if age_weight is None else age_weight,
        )
        other._require_delivery()
        return other

    def without_useless_links(self) -> "MinAge":
        """The problem of the `useful` links while the others are silent, with the same objective."""
        kept, other = self.useful, copy.copy(self)
        harm = Harm(self.network, self.links[kept], self.harm.sensitivity[kept])
        vars(other).update(
            links=harm.links, weight=self.weight[kept], clear=self.clear[kept], useful=kept[kept], harm=harm
        )
        return other

    @property
    def solo_throughput(self) -> np.ndarray:
        """Each link's deliveries per slot if it sent every packet at once and all others were silent, as ``(N,)``."""
        return self.clear / (1 + self.idle_slots * self.clear)

    def per_link(self, name: str, values: np.ndarray) -> np.ndarray:
        """`values` as ``(N,)``, from a scalar, ``(N,)`` or a column ``(N, 1)``. An error calls them `name`."""
        column = values.shape == (len(self.links), 1)
        return checks.one_each(name, values[:, 0] if column else values, len(self.links), "link")

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean over links. A link of weight zero counts for nothing, even at an infinite age."""
        counted = slice(None) if self.weights is None else self.weight > 0
        return float(self.weight[counted] @ values[counted])

    def objective_at(self, throughput: np.ndarray, age: np.ndarray | None = None) -> float:
        """The objective at these throughputs and ages. In the model, a link's age is one over its throughput."""
        value = 0.0
        if self.age_weight > 0:
            with np.errstate(divide="ignore", over="ignore"):
                value += self.age_weight * self.mean(1 / throughput if age is None else age)
        if self.age_weight < 1:
            mean_throughput = self.mean(throughput)
            value += (1 - self.age_weight) / mean_throughput if mean_throughput else math.inf
        return value

    def _set_rates(self, arrival_rate: float, age_weight: float) -> None:
        vars(self).update(
            arrival_rate=checks.number("arrival_rate", arrival_rate, above=0, at_least=_LEAST_ARRIVAL_RATE, at_most=1),
            age_weight=checks.number("age_weight", age_weight, at_least=0, at_most=1),
        )

    def _require_delivery(self) -> None:
        if self.useful.all():
            return
        hopeless = np.flatnonzero((self.weight > 0) & ~self.useful)
        if len(hopeless) and (self.age_weight > 0 or not self.useful.any()):
            others = f", and so are {len(hopeless) - 1} more" if len(hopeless) > 1 else ""
            raise ValueError(
                f"link {hopeless[0]} ({self.network.link_name(self.links[hopeless[0]])}) is too weak ever to deliver "
                f"at this sinr_db{others}; lower sinr_db, or leave such links out with a weight of 0"
            )


def _given_links(network: Network) -> np.ndarray:
    links = checks.instance("network", network, Network).links
    if links is None:
        raise ValueError("MinAge needs given links: build the network from pairs, or pass links=")
    checks.whole("the number of links", len(links), at_least=1, at_most=MAX_LINKS)
    uses = np.bincount(links.ravel())
    if uses.max() > 1:
        shared = int(uses.argmax())
        raise ValueError(
            f"MinAge needs links that share no device, but device {network.name(shared)} is in {uses[shared]} links"
        )
    if users := network.cellular.users:
        raise ValueError(f"MinAge cannot protect cellular users, and the network has {users}: build it without them")
    if network.has_fast_fading:
        raise ValueError("MinAge draws Rayleigh fading in every slot, but the network already has fast fading in it")
    return links


def _shares(weights: ArrayLike | None, links: int) -> np.ndarray:
    if weights is None:
        return np.full(links, 1 / links)
    weight = checks.one_each("weights", checks.non_negative("weights", weights), links, "link")
    if not weight.any():
        raise ValueError("weights must not all be zero")
    weight = weight / weight.max()
    checks.require("weights", weight, (weight == 0) | (weight >= 1e-60), "zero or at least 1e-60 of the largest")
    return weight / weight.sum()
