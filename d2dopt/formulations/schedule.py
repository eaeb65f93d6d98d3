"""A set of active links, and what each receiver then hears."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from d2dopt.formulations.max_links.problem import MaxLinks

_BLOCK_ENTRIES = 1 << 18


@dataclass(frozen=True, eq=False)
class Schedule:
    """The links that are active in one slot, and what each receiver then hears.

    `solve` returns a verified one. A schedule that you build yourself is evaluated but not checked. Margins and outage
    probabilities refer to the thresholds as given, before the problem's `margin_db` is added.

    Parameters
    ----------
    problem : MaxLinks
        The problem that it answers.
    links : array of shape (n, 2)
        The active (sender, receiver) rows, as device numbers. `solve` sorts them, and ``len(schedule)`` counts them.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> network = d2d.Network.from_link_gains([[1e-6, 1e-9], [1e-9, 1e-7]], power_dbm=0, noise_dbm=-120)
    >>> schedule = d2d.solve(d2d.MaxLinks(network, sinr_db=10)).solution
    >>> schedule.links.tolist(), schedule.sinr_db.round(1).tolist(), schedule.margin_db.round(1).tolist()
    ([[0, 2], [1, 3]], [30.0, 20.0], [20.0, 10.0])
    """

    problem: MaxLinks = field(repr=False)
    links: np.ndarray

    def __len__(self) -> int:
        return len(self.links)

    @property
    def names(self) -> list[tuple[str, str]]:
        """The (sender, receiver) names of each active link."""
        name = self.problem.network.name
        return [(name(sender), name(receiver)) for sender, receiver in self.links.tolist()]

    @property
    def sinr_db(self) -> np.ndarray:
        """Each active link's SINR in dB, of shape (n,)."""
        return self.margin_db + 10 * np.log10(self.problem.thresholds_of(self.links))

    @property
    def margin_db(self) -> np.ndarray:
        """How far each active link's SINR is over its threshold, in dB, of shape (n,)."""
        return self._at_receivers[0]

    @property
    def outage(self) -> np.ndarray:
        """Each active link's probability of missing its threshold under Rayleigh fading, of shape (n,)."""
        return self._at_receivers[1]

    @property
    def cellular_sinr_db(self) -> np.ndarray:
        """Each cellular link's SINR in dB, of shape (cellular users,)."""
        return self._at_cellular_users[0] + 10 * np.log10(self.problem.cellular_threshold)

    @property
    def cellular_outage(self) -> np.ndarray:
        """Each cellular link's outage probability under Rayleigh fading, of shape (cellular users,)."""
        return self._at_cellular_users[1]

    def to_dict(self) -> dict[str, Any]:
        """The links, their names and all of the values above, by name."""
        fields = ("links", "names", "sinr_db", "margin_db", "outage", "cellular_sinr_db", "cellular_outage")
        return {name: getattr(self, name) for name in fields}

    def table(self) -> dict[str, Any]:
        """A row for each active link, as columns by heading. Senders and receivers are device numbers."""
        ends = {"sender": self.links[:, 0], "receiver": self.links[:, 1]}
        return ends | {name: getattr(self, name) for name in ("sinr_db", "margin_db", "outage")}

    def summary(self) -> list[str]:
        """The main facts, as lines of text."""
        problem = self.problem
        among = f" of the {len(problem.candidates):,} that work alone" if problem.listed else ""
        lines = [f"active links: {len(self):,}{among}"]
        if len(self):
            lines.append(f"outage under Rayleigh fading: mean {self.outage.mean():.1%}, worst {self.outage.max():.1%}")
        if len(sinr_db := self.cellular_sinr_db):
            user = problem.network.cellular.user_name(int(sinr_db.argmin()))
            lines.append(f"lowest cellular SINR: {sinr_db.min():.1f} dB (user {user})")
        return lines

    @cached_property
    def _at_receivers(self) -> tuple[np.ndarray, np.ndarray]:
        network, (senders, receivers) = self.problem.network, self.links.T
        sensitivity = self.problem.thresholds_of(self.links) / network.signal_w(self.links)
        result = np.empty((2, len(self)))
        for block in np.array_split(np.arange(len(self)), 1 + len(self) ** 2 // _BLOCK_ENTRIES):
            interference = network.received_w(receivers[block], senders)
            interference[np.arange(len(block)), block] = 0.0
            interference = np.hstack([interference, network.cellular.at_devices_w[receivers[block]]])
            result[:, block] = _margin_and_outage(sensitivity[block], interference, network.noise_w[receivers[block]])
        return result[0], result[1]

    @cached_property
    def _at_cellular_users(self) -> tuple[np.ndarray, np.ndarray]:
        network, cellular, senders = self.problem.network, self.problem.network.cellular, self.links[:, 0]
        interference = np.hstack([cellular.gain[:, senders] * network.power_w[senders], cellular.interference_w])
        return _margin_and_outage(self.problem.cellular_threshold / cellular.signal_w, interference, cellular.noise_w)


def _margin_and_outage(
    sensitivity: np.ndarray, interference_w: np.ndarray, noise_w: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    with np.errstate(divide="ignore"):  # Without noise, a link alone has an infinite margin.
        margin_db = -10 * np.log10(sensitivity * (interference_w.sum(axis=1) + noise_w))
    exponent = sensitivity * noise_w + np.log1p(sensitivity[:, None] * interference_w).sum(axis=1)
    return margin_db, -np.expm1(-exponent)
