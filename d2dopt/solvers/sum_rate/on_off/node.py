"""The bound at one node of the on/off tree, where some links are on, some are off, and the rest are free.

What the free links take from the links that are on is submodular, so a chain turns it into one charge for each. The
free links are then grouped into small clusters that disturb each other most, and each cluster is solved exactly as if
the others were silent. The method is set out in docs/sum-rate-model.md.
"""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.solvers.sum_rate.capacity import capacity
from d2dopt.solvers.sum_rate.on_off.clusters import form_clusters, solve_cluster
from d2dopt.solvers.sum_rate.table import FULL

OFF, ON, FREE = 0, 1, 2
DEAFENING = 1e200  # The interference between links that exclude each other. It leaves neither any rate.

_MEMORY = 0.75  # The share of a link's popularity that its children inherit.
_PRICE_STEP = 0.3


class Node(NamedTuple):
    """`popularity` and `price` only steer: the bound is valid for any values that are zero or more."""

    state: np.ndarray  # OFF, ON or FREE for each link.
    popularity: np.ndarray  # How often the clusters of the nodes above chose each link.
    price: np.ndarray  # Of each cellular user's whole headroom.


@kernel
def bound_node(
    signal: np.ndarray,
    by_sender: np.ndarray,
    weight: np.ndarray,
    cellular: np.ndarray,
    state: np.ndarray,
    popularity: np.ndarray,
    price: np.ndarray,
    cluster_size: int,
    target: float,
) -> tuple[float, float, int, int]:
    """The value of the links that are on, a bound on any completion, the link to branch on, and the rates computed.

    The node's three arrays are updated for its children. Free links that no longer fit are switched off. If the bound
    is within `target`, or no link is free, the link to branch on is -1.
    """
    count, users = len(signal), len(cellular)
    links, room, noise = np.empty(count, np.int64), np.empty(users), np.empty(count)
    on, size = _list_links(by_sender, cellular, state, links, room, noise)

    # From here on, links go by their place in `links`: those that are on, then the free ones.
    vectors, places = np.empty((11, size)), np.empty((4, size), np.int64)
    strength, worth, rate, gain, charge = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    damage, key, liked, chosen = vectors[5], vectors[6], vectors[7], vectors[8]
    order, cluster = places[0], places[1]
    matrices = np.empty((3, size, size))
    cross, loss = matrices[0], matrices[1]  # Both as [sender, receiver].
    value = 0.0
    for k in range(size):
        i = links[k]
        noise[i] = 1 / noise[i]
        strength[k], worth[k], liked[k] = signal[i] * noise[i], weight[i], popularity[i]
        rate[k], chosen[k], charge[k], gain[k] = worth[k] * capacity(strength[k], 1.0), 0.0, 0.0, 0.0
        value += rate[k] if k < on else 0.0
    for j in range(on, size):
        for k in range(size):
            cross[j, k] = by_sender[links[j], links[k]] * noise[links[k]]
        _losses(strength, worth, rate, cross[j], loss[j])
        damage[j] = 0.0
        for k in range(on):
            damage[j] += loss[j, k]
        for user in range(users):
            charge[j] += price[user] * cellular[user, links[j]]
        key[j], order[j] = rate[j] * (1 + 1.5 * liked[j]) - damage[j] - charge[j], j
    _sort(order[on:], key)
    _charge_along_chain(strength[:on], worth, rate, cross, order[on:], vectors[9], charge, gain)
    form_clusters(loss, gain, on, cluster_size, matrices[2], vectors[10], places[2], places[3], cluster)

    bound, steps = value, (size - on) * size
    for user in range(users):
        bound += price[user] * room[user]
    width = (cluster_size + 3) // 4 * 4  # Whole vector registers.
    scratch, members = np.empty((3, width + 4, width)), places[2]
    for head in range(on, size):
        found = 0
        for j in range(on, size if cluster[head] == head and gain[head] > 0 else on):
            members[found] = j
            found += cluster[j] == head
        if found:
            _sort(members[:found], gain)
            best, visited = solve_cluster(members[:found], strength, worth, charge, cross, scratch, chosen)
            bound, steps = bound + best, steps + 2 * width * visited
    if bound <= target or on == size:
        return value, bound if on < size else value, -1, steps

    for j in range(on, size):
        liked[j] = popularity[links[j]] = _MEMORY * liked[j] + (1 - _MEMORY) * chosen[j]
    _move_prices(cellular, links[:size], chosen, room, bound - target, price)
    return value, bound, links[_most_overrated(rate, damage, loss, liked, cluster, on)], steps


@inner_kernel
def _list_links(
    by_sender: np.ndarray,
    cellular: np.ndarray,
    state: np.ndarray,
    links: np.ndarray,
    room: np.ndarray,
    noise: np.ndarray,
) -> tuple[int, int]:
    """List the links that are on, then the free ones that fit beside them, and count the first and both."""
    on = 0
    for i in range(len(state)):
        noise[i] = 1.0
    for user in range(len(room)):
        room[user] = FULL
    for j in range(len(state)):
        if state[j] == ON:
            links[on], on = j, on + 1
            for i in range(len(state)):
                noise[i] += by_sender[j, i]
            for user in range(len(room)):
                room[user] -= cellular[user, j]
    size = on
    for j in range(len(state)):
        if state[j] == FREE:
            fits = noise[j] < DEAFENING
            for user in range(len(room)):
                fits &= cellular[user, j] <= room[user]
            links[size], state[j] = j, FREE if fits else OFF
            size += fits
    return on, size


@inner_kernel
def _losses(strength: np.ndarray, worth: np.ndarray, rate: np.ndarray, added: np.ndarray, loss: np.ndarray) -> None:
    for k in range(len(loss)):
        loss[k] = rate[k] - worth[k] * capacity(strength[k], 1 + added[k])


@inner_kernel
def _sort(items: np.ndarray, key: np.ndarray) -> None:
    """Largest key first."""
    for end in range(1, len(items)):
        item, place = items[end], end
        while place and key[items[place - 1]] < key[item]:
            items[place], place = items[place - 1], place - 1
        items[place] = item


@inner_kernel
def _charge_along_chain(
    strength: np.ndarray,
    worth: np.ndarray,
    rate: np.ndarray,
    cross: np.ndarray,
    order: np.ndarray,
    heard: np.ndarray,
    charge: np.ndarray,
    gain: np.ndarray,
) -> None:
    """Charge each free link with what the links that are on lose to it, after all free links before it."""
    on, left = len(strength), 0.0
    for k in range(on):
        heard[k], left = 1.0, left + rate[k]
    for j in order:
        net, share = rate[j] - charge[j], 1.0
        if net <= 0:
            continue
        after = _rate_after(strength, worth, heard, cross[j], share)
        if left - after < net:
            charge[j], gain[j] = charge[j] + (left - after), net - (left - after)
        else:  # The loss is concave, so this share of the link's power already cancels its rate.
            share = net / (left - after)
            after = _rate_after(strength, worth, heard, cross[j], share)
        left = after
        for k in range(on):
            heard[k] += share * cross[j, k]


@inner_kernel
def _rate_after(strength: np.ndarray, worth: np.ndarray, heard: np.ndarray, added: np.ndarray, share: float) -> float:
    total = 0.0
    for k in range(len(strength)):
        total += worth[k] * capacity(strength[k], heard[k] + share * added[k])
    return total


@inner_kernel
def _move_prices(
    cellular: np.ndarray, links: np.ndarray, chosen: np.ndarray, room: np.ndarray, gap: float, price: np.ndarray
) -> None:
    """One subgradient step, towards prices at which the clusters' choices just fill each headroom."""
    square = 0.0
    for user in range(len(room)):
        for k in range(len(links)):
            room[user] -= chosen[k] * cellular[user, links[k]]
        square += room[user] ** 2 if room[user] < 0 or price[user] > 0 else 0.0
    for user in range(len(room)):
        price[user] = max(0.0, price[user] - _PRICE_STEP * gap * room[user] / max(square, 1.0))


@inner_kernel
def _most_overrated(
    rate: np.ndarray, damage: np.ndarray, loss: np.ndarray, liked: np.ndarray, cluster: np.ndarray, on: int
) -> int:
    """The free link to branch on: one that the clusters like, and that does much harm outside its own cluster."""
    branch, highest = on, 0.0
    for j in range(on, len(rate)):
        unseen = 0.7 * damage[j] + 0.002 * rate[j]
        for k in range(on, len(rate)):
            unseen += liked[k] * loss[j, k] if cluster[k] != cluster[j] else 0.0
        score = (liked[j] + 0.1) * np.sqrt(rate[j]) * unseen
        if score > highest:
            branch, highest = j, score
    return branch
