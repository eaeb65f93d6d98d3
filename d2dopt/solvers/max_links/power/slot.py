"""A set of links at their least powers, which one more link can join or leave in the square of their number."""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.max_links.power import Coupled


class Slot(NamedTuple):
    """All arrays run over places, of which the first ``count[0]`` are taken."""

    members: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    power: np.ndarray
    response: np.ndarray  # [p, q]: how much the power at q rises for each unit of floor added at p.
    rise: np.ndarray  # Of each power, for each unit of the power of the link last tried.
    heard: np.ndarray  # That link's coupling to each member.


@kernel
def empty_slot(places: int) -> Slot:
    return Slot(
        np.zeros(places, np.int64), np.zeros(1, np.int64), np.zeros(places), np.empty((places, places)),
        np.zeros(places), np.zeros(places),
    )  # fmt: skip


@kernel
def fill(links: Coupled, slot: Slot, order: np.ndarray) -> None:
    """Let each link of `order` join if it fits. None of them may be a member already."""
    for link in order:
        if can_join(links, slot, link):
            join(links, slot, link)


@inner_kernel
def can_join(links: Coupled, slot: Slot, link: int) -> bool:
    """Whether some powers serve the members and `link`. Most links that cannot join are refused in linear time."""
    count, need, echo = slot.count[0], links.floor[link], 0.0
    for place in range(count):
        heard = links.coupling[link, slot.members[place]]
        need += heard * slot.power[place]
        echo += heard * slot.response[place, place] * links.coupling[slot.members[place], link]
    if not need <= 1 - echo:
        return False
    try_link(links, slot, link)
    need, pivot = need_and_pivot(links, slot, link, slot.power)
    if not 0 < need <= pivot:
        return False
    power, worst = need / pivot, 0.0
    for place in range(count):
        worst = max(worst, slot.power[place] + slot.rise[place] * power)
    for listener in range(len(links.cellular)):
        worst = max(worst, load_with(links, slot, link, power, slot.power, listener))
    return worst <= 1


@inner_kernel
def try_link(links: Coupled, slot: Slot, link: int, ignored: np.ndarray | None = None) -> None:
    """Set `rise` and `heard` for `link`, as if it had no coupling with the members at the places `ignored`."""
    count, rise = slot.count[0], slot.rise
    for place in range(count):
        rise[place], slot.heard[place] = 0.0, links.coupling[link, slot.members[place]]
    for place in range(count):
        caused, response = links.coupling[slot.members[place], link], slot.response[place]
        if ignored is not None:
            for other in ignored:
                if other == place:
                    caused = slot.heard[place] = 0.0
        for other in range(count if caused else 0):
            rise[other] += caused * response[other]


@inner_kernel
def need_and_pivot(links: Coupled, slot: Slot, link: int, powers: np.ndarray) -> tuple[float, float]:
    """The link last tried needs the first value over the second, beside members that had `powers` without it."""
    need, echo = links.floor[link], 0.0
    for place in range(slot.count[0]):
        need += slot.heard[place] * powers[place]
        echo += slot.heard[place] * slot.rise[place]
    return need, 1 - echo


@inner_kernel
def load_with(links: Coupled, slot: Slot, link: int, power: float, powers: np.ndarray, listener: int) -> float:
    """The share of a listener's headroom in use, once the link last tried sends at `power`."""
    load = links.cellular[listener, link] * power
    for place in range(slot.count[0]):
        load += links.cellular[listener, slot.members[place]] * (powers[place] + slot.rise[place] * power)
    return float(load)


@inner_kernel
def join(links: Coupled, slot: Slot, link: int) -> None:
    """Add the link last tried, which takes the last place."""
    count, rise, heard = slot.count[0], slot.rise, slot.heard
    need, pivot = need_and_pivot(links, slot, link, slot.power)
    for place in range(count):
        response, reply = slot.response[place], 0.0
        for other in range(count):
            reply += response[other] * heard[other]
        response[count] = reply = reply / pivot
        for other in range(count if reply else 0):
            response[other] += reply * rise[other]
        slot.response[count, place] = rise[place] / pivot
        slot.power[place] += rise[place] * need / pivot
    slot.members[count], slot.power[count], slot.response[count, count] = link, need / pivot, 1 / pivot
    slot.count[0] = count + 1


@inner_kernel
def leave(slot: Slot, gone: int) -> None:
    """Remove the member at the place `gone`, which the last member takes. This subtracts, so rounding builds up."""
    last, own = slot.count[0] - 1, slot.response[gone]
    for place in range(last + 1):
        if place != gone:
            response, reply = slot.response[place], slot.response[place, gone] / own[gone]
            for other in range(last + 1 if reply else 0):
                response[other] -= reply * own[other]
            response[gone] = response[last]
            slot.power[place] -= own[place] / own[gone] * slot.power[gone]
    for place in range(last):
        own[place] = slot.response[last, place]
    slot.members[gone], slot.power[gone], slot.count[0] = slot.members[last], slot.power[last], last
