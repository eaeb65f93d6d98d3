"""Why a link is off in a schedule."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from d2dopt import checks
from d2dopt.formulations.links import named
from d2dopt.formulations.max_links.power import coupled
from d2dopt.formulations.max_links.problem import MaxLinks, Terms
from d2dopt.formulations.schedule import Schedule, with_channels
from d2dopt.radio.spread import devices_of
from d2dopt.solvers.max_links.power.accept import accept_after
from d2dopt.solvers.result import Result

_BLOCK = 256


class Cause(StrEnum):
    ON = "on"
    TOO_WEAK = "too_weak"  # It misses its threshold with every other link off.
    SHARES_DEVICE = "shares_device"
    BLOCKED = "blocked"  # Active links would drown it, or it them.
    HURTS_CELLULAR_USER = "hurts_cellular_user"
    NO_ROUTE = "no_route"  # Only of a frame's flows.
    FITS = "fits"  # Nothing stops it: it weighs nothing, or the method missed it.


class Explanation(NamedTuple):
    """The first cause that applies to a (sender, receiver) `link`, and a sentence that names them all.

    With the active links `blockers` off, the link could be on. There are none if it cannot work even alone.
    """

    link: tuple[int, int]
    cause: Cause
    blockers: np.ndarray
    cellular_user: int | None
    text: str

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


def explain(
    schedule: Schedule | Result[Schedule], links: Iterable[Sequence[int | str]] | None = None
) -> list[Explanation]:
    """Say why links are off in a schedule, and which active links stand in their way.

    With power control, a link is in the way only if no choice of all the powers would make room.

    Parameters
    ----------
    schedule : Schedule or Result
        A schedule of a `MaxLinks` problem, or the result that holds one.
    links : iterable of (sender, receiver), optional
        The links to explain, as device numbers or as names. By default, every given link that is off, or under free
        pairing every candidate that is off.

    Returns
    -------
    list of Explanation
        One for each link. It prints as a sentence, and has these fields: ``link``; ``cause``, the first that applies of
        ``on``, ``too_weak``, ``shares_device``, ``blocked``, ``hurts_cellular_user`` and ``fits``; ``blockers``, the
        active (sender, receiver) rows without which it could be on; ``cellular_user``, the number of a user that it
        would hurt, or ``None``; and ``text``. On several radio channels the sentence covers them all, and the other
        fields are for the channel on which the fewest links are in the way.

    Raises
    ------
    ValueError
        If the result is infeasible, or if one of `links` is not a link of the network.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> network = d2d.Network.from_link_gains([[1, 1], [0, 1]], power_dbm=0, noise_dbm=-100)
    >>> print(*d2d.explain(d2d.solve(d2d.MaxLinks(network, weights=[1, 2]))))
    0 -> 2 is drowned out by 1 -> 3
    """
    solution = schedule.solution if isinstance(schedule, Result) else schedule
    if isinstance(schedule, Result) and schedule.infeasibility:
        raise ValueError(f"there is no schedule to explain: {schedule.infeasibility.reason}")
    if not isinstance(solution, Schedule) or not isinstance(problem := solution.problem, MaxLinks):
        got = type(getattr(solution, "problem", solution)).__name__
        raise TypeError(f"schedule must be a Schedule or a result of MaxLinks, got {got}")
    explain_rows = (
        partial(_on_channels, problem, solution) if problem.network.spectrum else _Active(problem, solution).explain
    )
    if links is not None:
        return list(explain_rows(_rows(problem, links)))
    every = problem.candidates if problem.network.links is None else problem.network.links
    return [why for why in explain_rows(every) if why.cause != Cause.ON]


def _on_channels(problem: MaxLinks, schedule: Schedule, links: np.ndarray) -> Iterator[Explanation]:
    """The sentence covers every channel, and the other fields are those of the one with the fewest obstacles."""
    network, active = problem.network, with_channels(problem, schedule, "schedule")
    assert active is not None
    on_radios = _Active(problem.spread, active)
    each = [on_radios.explain(links + channel * network.devices) for channel in range(len(network.radio_channels))]
    for (sender, receiver), *whys in zip(links.tolist(), *each, strict=True):
        name, channels_of = network.link_name((sender, receiver)), defaultdict(list)
        for label, why in zip(network.radio_channels, whys, strict=True):
            channels_of[why.text.removeprefix(f"{name} on channel {label} ")].append(str(label))
        best = min(whys, key=lambda why: (why.cause not in (Cause.ON, Cause.FITS), len(why.blockers) or math.inf))
        text = ". ".join(
            f"On channel{'s' * (len(on) > 1)} {', '.join(on)} it {says}" for says, on in channels_of.items()
        )
        text = f"{name}: o{text[1:]}"
        if best.cause == Cause.ON:
            text = f"{name} is on, on channel {channels_of['is on'][0]}"
        yield best._replace(link=(sender, receiver), blockers=best.blockers % network.devices, text=text)


def _rows(problem: MaxLinks, links: Iterable[Sequence[Any]]) -> np.ndarray:
    network = problem.network
    by_number = [network.link(*ends) if np.shape(ends) == (2,) and isinstance(ends[0], str) else ends for ends in links]
    rows = checks.device_pairs("links", by_number, network.devices)
    if not (allowed := problem.allows(rows)).all():
        raise ValueError(f"{network.link_name(rows[~allowed][0])} is not a link of the network")
    return rows


class _Active:
    """A schedule's links, and the loads that they put on each other."""

    def __init__(self, problem: MaxLinks, schedule: Schedule, back: bool = False) -> None:
        self.problem = problem
        self.terms = problem.terms_of(schedule.links, back)
        self.acks = _Active(problem, schedule, back=True) if problem.two_way and not back else None
        self.devices = partial(devices_of, problem.network)
        self.user_of = {device: at for at, link in enumerate(self.devices(schedule.links).tolist()) for device in link}
        self.share = problem.shares(self.terms, self.terms)
        self.load = self.share.sum(axis=1)
        self.cellular_share = problem.cellular_share[:, self.terms.links[:, 0]]

    def explain(self, links: np.ndarray) -> Iterator[Explanation]:
        for first in range(0, len(links), _BLOCK):
            terms = self.problem.terms_of(links[first : first + _BLOCK])
            taken, given = self.problem.shares(terms, self.terms), self.problem.shares(self.terms, terms).T
            for row, (sender, receiver) in enumerate(terms.links.tolist()):
                found = self._alone(terms, row) or self._beside(sender, receiver, taken[row], given[row])
                if self.acks and found[0].cause != Cause.ON and not self._alone(terms, row):
                    found = self.acks._added_to(found, terms.links[[row]])
                (cause, _, _, _), text = found[0], "; ".join(obstacle.text for obstacle in found)
                blockers = self.terms.links[sorted(at for obstacle in found for at in obstacle.blockers)]
                user = next((obstacle.user for obstacle in found if obstacle.user is not None), None)
                name = self.problem.network.link_name((sender, receiver))
                yield Explanation((sender, receiver), cause, blockers, user, f"{name} {text}")

    def _added_to(self, found: list["_Obstacle"], link: np.ndarray) -> list["_Obstacle"]:
        """The obstacles `found` for a link, and then those that remain for its acknowledgement."""
        problem, gone = self.problem, [at for obstacle in found for at in obstacle.blockers]
        ack = problem.terms_of(link, back=True)
        taken, given = problem.shares(ack, self.terms)[0], problem.shares(self.terms, ack)[:, 0]
        more = (alone := self._alone(ack, 0, link)) or self._beside(link[0, 1], link[0, 0], taken, given, gone)
        more = [one._replace(text=f"has an acknowledgement that {one.text}") for one in more if one.cause != Cause.FITS]
        return more if alone else [one for one in found if one.blockers] + more or found

    def _alone(self, terms: Terms, row: int, answered: np.ndarray | None = None) -> list["_Obstacle"]:
        problem, cell = self.problem, self.problem.network.cellular
        if terms.headroom[row] <= 0:
            return [
                _Obstacle(Cause.TOO_WEAK, f"is too weak alone: {_shortfall(problem, terms.links[[row]], answered)}")
            ]
        power = problem.floors(terms.take(slice(row, row + 1))) if problem.power_control else 1.0
        hurt = np.flatnonzero(problem.cellular_share[:, terms.links[row, 0]] * power > 1)[:1].tolist()
        text = "would hurt cellular user {} even alone"
        return [_Obstacle(Cause.HURTS_CELLULAR_USER, text.format(cell.user_name(user)), user=user) for user in hurt]

    def _beside(
        self, sender: int, receiver: int, taken: np.ndarray, given: np.ndarray, gone: Sequence[int] = ()
    ) -> list["_Obstacle"]:
        """Switch active links off, for one cause after another, until this one fits."""
        ends = self.devices(np.array([sender, receiver])).tolist()
        sharing = sorted({self.user_of[device] for device in ends if device in self.user_of}.difference(gone))
        if sharing and self.terms.links[sharing[0]].tolist() == [sender, receiver]:
            return [_Obstacle(Cause.ON, "is on")]
        found, on, network = [], np.ones(len(taken), bool), self.problem.network
        on[list(gone)] = False

        def note(cause: Cause, text: str, blockers: list[int], user: int | None = None) -> None:
            if blockers:
                on[blockers] = False
                listed = named(getattr(network, "whole", network), self.devices(self.terms.links[blockers]))
                found.append(_Obstacle(cause, f"{text} {listed}", tuple(blockers), user))

        note(Cause.SHARES_DEVICE, "shares a device with", sharing)
        if self.problem.power_control:
            for obstacle in self._at_any_powers(np.array([[sender, receiver]]), on):
                note(*obstacle)
            return found or [_FITS]
        note(Cause.BLOCKED, "is drowned out by", _loudest(taken * on, 1.0))
        load = self.load - self.share[:, ~on].sum(axis=1)
        note(Cause.BLOCKED, "would break", np.flatnonzero(on & (load + given > 1)).tolist())
        own = self.problem.cellular_share[:, sender]
        for user in np.flatnonzero(self.cellular_share @ on + own > 1).tolist():
            text = f"would hurt cellular user {self.problem.network.cellular.user_name(user)} together with"
            note(Cause.HURTS_CELLULAR_USER, text, _loudest(self.cellular_share[user] * on, 1 - own[user]), user)
        return found or [_FITS]

    def _at_any_powers(self, link: np.ndarray, on: np.ndarray) -> Iterator[tuple[Cause, str, list[int], int | None]]:
        """The link goes on first, and the active ones follow while they fit, those that matter least to it first."""
        problem, order = self.problem, np.flatnonzero(on)
        links = coupled(problem, problem.terms_of(np.concatenate([self.terms.links, link])))
        new = np.array([len(on)])

        def refused(listeners: int, order: np.ndarray) -> np.ndarray:
            return np.isin(
                order, accept_after(links._replace(cellular=links.cellular[:listeners]), new, order), invert=True
            )

        hears, causes = links.coupling[-1, order], links.coupling[order, -1]
        order = order[np.argsort(hears * (causes + links.floor[order]) + causes * links.floor[-1])]
        off = refused(0, order)
        yield Cause.BLOCKED, "cannot be on at any powers together with", order[off].tolist(), None
        for user, shares in enumerate(links.cellular):
            order = order[~off][np.argsort((shares * links.floor)[order[~off]])]
            off = refused(user + 1, order)
            text = f"would hurt cellular user {problem.network.cellular.user_name(user)} together with"
            yield Cause.HURTS_CELLULAR_USER, text, order[off].tolist(), user


class _Obstacle(NamedTuple):
    cause: Cause
    text: str
    blockers: tuple[int, ...] = ()  # Positions among the active links.
    user: int | None = None


_FITS = _Obstacle(Cause.FITS, "would fit beside the active links")


def _loudest(shares: np.ndarray, room: float) -> list[int]:
    """The fewest links without which the shares fit in `room`."""
    order = np.argsort(shares)
    return order[np.cumsum(shares[order]) > room][::-1].tolist()


def _shortfall(problem: MaxLinks, link: np.ndarray, answered: np.ndarray | None) -> str:
    if problem.network.signal_w(link)[0] <= 1e-100:
        return "no signal arrives"
    threshold_db = 10 * math.log10(problem.thresholds_of(link if answered is None else answered).item())
    margin = f" plus a margin of {problem.margin_db:g} dB" if problem.margin_db else ""
    outage = f" at an outage of at most {problem.max_outage:g}" if problem.max_outage else ""
    return f"its SINR is {Schedule(problem, link).sinr_db[0]:.1f} dB and it needs {threshold_db:g} dB{margin}{outage}"
