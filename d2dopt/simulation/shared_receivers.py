"""The outcomes of links that share a device, which are not independent.

Links to one receiver meet the same fades, each as signal or as interference. So when several send, those are drawn.
"""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.radio.draws import uniform


class SharedReceivers(NamedTuple):
    row: np.ndarray  # Each link's receiver as a row of the next two, or -1 if no other link ends there.
    heard_w: np.ndarray  # The mean power of each link's sender, and then of each base station, as interference.
    noise_w: np.ndarray
    sensitivity: np.ndarray
    onward: np.ndarray  # The link on which each link's receiver sends, or -1.
    outcome: np.ndarray  # For each link that sends: 1 if heard, 0 if lost, and -1 if it is independent of the others.
    stream: np.ndarray  # A key and a counter. A Generator would take longer to pass to a kernel than a slot takes.


def shared_receivers(problem: MinAge, rng: np.random.Generator) -> SharedReceivers | None:
    """``None`` if no links share a device."""
    network, outage, (senders, receivers) = problem.network, problem.outage, problem.links.T
    if not outage.shares_devices:
        return None
    outage.require_matrix()
    is_shared = np.bincount(receivers) > 1
    shared, row = np.flatnonzero(is_shared), np.where(is_shared, is_shared.cumsum() - 1, -1)[receivers]
    heard_w = np.hstack([network.received_w(shared, senders), network.cellular.at_devices_w[shared]])
    outcome, stream = np.empty(len(row)), np.array([rng.integers(2**63), 0])
    return SharedReceivers(row, heard_w, network.noise_w[shared], outage.sensitivity, outage.onward, outcome, stream)


@kernel
def draw_outcomes(shared: SharedReceivers, senders: np.ndarray, active: int) -> int:
    """Set the outcome of the first `active` of `senders`. Returns the number of fades drawn."""
    row, heard_w, noise_w, sensitivity, onward, outcome, stream = shared
    fade, drawn = np.empty(active), 0
    for n in range(active):
        outcome[senders[n]] = -1
    for n in range(active):
        i, rivals = senders[n], 0
        for m in range(active):
            rivals += row[senders[m]] == row[i]
            if senders[m] == onward[i]:
                outcome[i] = 0
        if outcome[i] >= 0 or row[i] < 0 or rivals == 1:
            continue
        mean_w, total_w = heard_w[row[i]], noise_w[row[i]]
        for station in range(len(row), len(mean_w)):
            total_w += mean_w[station] * _fade(stream)
        for m in range(active):
            fade[m] = _fade(stream)
            total_w += mean_w[senders[m]] * fade[m]
        for m in range(active):
            j = senders[m]
            if row[j] == row[i]:
                outcome[j] = fade[m] >= sensitivity[j] * (total_w - mean_w[j] * fade[m])
        drawn += active
    return drawn


@inner_kernel
def _fade(stream: np.ndarray) -> float:
    stream[1] += 1
    return -np.log(uniform(np.uint64(stream[0]), stream[1]))
