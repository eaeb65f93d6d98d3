"""The slot process under a policy that decides afresh in every slot."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks, interrupts
from d2dopt.compiled import kernel
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.simulation.random_access import Deliveries
from d2dopt.simulation.shared_receivers import SharedReceivers, draw_outcomes, shared_receivers

_LOG_ENTRIES = 1 << 15


class Slot(NamedTuple):
    """What a function that `simulate` runs as a policy sees in one slot, after that slot's arrivals.

    The arrays are copies, so the function may change them.

    Attributes
    ----------
    number : int
        The slot's number, counted from 0 at the start of the warm-up.
    age : ndarray, shape (N,)
        The age at each link's receiver, in slots.
    waiting : ndarray of bool, shape (N,)
        Whether each sender holds a packet. One that does not stays silent, whatever the policy says.
    packet_age : ndarray, shape (N,)
        The age in slots of the newest packet that reached each sender: 0 if it arrived in this slot.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> def round_robin(slot):
    ...     return [link == slot.number % 4 for link in range(4)]
    >>> run = d2d.simulate(d2d.MinAge(d2d.random_pairs(4, seed=0)), round_robin, slots=400)
    >>> round(run.mean_age, 2)
    2.5
    """

    number: int
    age: np.ndarray
    waiting: np.ndarray
    packet_age: np.ndarray


class PerSlot:
    """Starts with full buffers and ages of 1. `decide` returns each link's probability of sending, or a mask."""

    def __init__(self, problem: MinAge, decide: Callable[[Slot], ArrayLike], seed: int) -> None:
        self.slot = 0
        self._problem, self._decide, self._rng = problem, decide, np.random.default_rng(seed)
        self._newest_arrived, self._newest_received = np.full((2, len(problem.links)), -1)
        self._waiting = np.ones(len(problem.links), dtype=bool)
        self._shared = shared_receivers(problem, self._rng)

    @property
    def age(self) -> np.ndarray:
        return self.slot - self._newest_received

    def run(self, slots: int) -> Iterator[Deliveries]:
        problem, links = self._problem, len(self._waiting)
        radio = problem.outage.matrix, problem.solo_success, self._shared
        state = self._waiting, self._newest_arrived, self._newest_received
        for first in range(0, slots, chunk := max(1, _LOG_ENTRIES // links)):
            interrupts.check()
            log, count = np.empty((3, chunk * links), np.int64), 0
            draws = self._rng.random((min(chunk, slots - first), 2, links))
            for arrives, luck in zip(draws[:, 0] < np.asarray(problem.arrival_rate), draws[:, 1], strict=True):
                self._waiting |= arrives
                self._newest_arrived[arrives] = self.slot
                seen = Slot(self.slot, self.age, self._waiting.copy(), self.slot - self._newest_arrived)
                chosen = _probabilities(self._decide(seen), problem)
                count = _transmit(*radio, chosen, luck, *state, self.slot, log, count)
                self.slot += 1
            yield Deliveries(*log[:, :count])


def _probabilities(decision: ArrayLike, problem: MinAge) -> np.ndarray:
    name = "the policy's decision"
    values = problem.per_link(name, checks.floats(name, decision))
    if getattr(decision, "dtype", None) == np.bool_:
        return values
    return checks.require(name, values, (values >= 0) & (values <= 1), "a mask or probabilities between 0 and 1")


@kernel
def _transmit(
    outage: np.ndarray,
    solo: np.ndarray,
    shared: SharedReceivers | None,
    probabilities: np.ndarray,
    luck: np.ndarray,
    waiting: np.ndarray,
    newest_arrived: np.ndarray,
    newest_received: np.ndarray,
    slot: int,
    log: np.ndarray,
    count: int,
) -> int:
    """One uniform number settles both whether a link sends and, scaled by its probability, whether it is heard."""
    senders, active = np.empty(len(solo), np.uint32), 0
    for i in range(len(solo)):
        senders[active] = i
        active += waiting[i] & (luck[i] < probabilities[i])
    if shared is not None:
        draw_outcomes(shared, senders, active)
    for n in range(active):
        i = senders[n]
        chance = probabilities[i] * solo[i]
        for k in range(active):
            chance *= 1 - outage[i, senders[k]]
        if shared is not None and shared.outcome[i] >= 0:
            chance = shared.outcome[i]
        if luck[i] < chance:
            log[0, count], log[1, count], log[2, count] = i, slot - newest_received[i], slot + 1 - newest_arrived[i]
            waiting[i], newest_received[i] = False, newest_arrived[i]
            count += 1
    return count
