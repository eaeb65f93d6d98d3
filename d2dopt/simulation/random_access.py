"""The slot process under fixed probabilities and thresholds.

Each sender's next attempt is drawn ahead and filed in a calendar, so a slot costs only as much as its attempts.
Rayleigh fading is integrated out: given who sends, each link succeeds independently with a known chance, unless it
shares its receiver.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import interrupts
from d2dopt.compiled import inner_kernel, kernel
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.simulation.shared_receivers import SharedReceivers, draw_outcomes, shared_receivers

_CALENDAR = 1024  # Slots. An attempt further ahead is passed over until its turn.
_LOG_ENTRIES = 1 << 15
_CHUNK_WORK = 1 << 26
_DENSE_SLOT = 24
_NEVER = 2.0**60


class Deliveries(NamedTuple):
    """One entry per packet received: its link, and the receiver's age in that slot and in the next."""

    link: np.ndarray
    age_before: np.ndarray
    age_after: np.ndarray


def ages_below(age: np.ndarray) -> np.ndarray:
    """``1 + 2 + ... + (age - 1)``. Ages climb by one a slot, so differences of these sum them over time."""
    return age * (age - 1.0) / 2


class RandomAccess:
    """Senders that transmit with fixed probabilities, each once its receiver's age has reached its threshold.

    It starts with full buffers and ages of 1.
    """

    def __init__(self, problem: MinAge, probabilities: np.ndarray, thresholds: np.ndarray, seed: int) -> None:
        self.slot = 0
        self._problem, self._thresholds, self._rng = problem, thresholds, np.random.default_rng(seed)
        self._arrival_scale = np.full(len(probabilities), _geometric_scale(problem.arrival_rate))
        self._shared = shared_receivers(problem, self._rng)
        self._send_scale = _geometric_scale(probabilities)
        self._held_since, self._newest_received = np.full((2, len(probabilities)), -1)
        hesitation = self._rng.standard_exponential(len(probabilities)) * self._send_scale
        self._due = np.maximum(thresholds - 1, 0) + np.minimum(hesitation, _NEVER).astype(np.int64)

    @property
    def age(self) -> np.ndarray:
        return self.slot - self._newest_received

    def run(self, slots: int) -> Iterator[Deliveries]:
        """Advance by `slots`, a chunk at a time."""
        end = self.slot + slots
        while self.slot < end:
            interrupts.check()
            log = np.empty((3, _LOG_ENTRIES + len(self._due)), np.int64)
            self.slot, count = _advance(
                self._problem.outage.rough_by_sender,
                self._problem.solo_success,
                self._shared,
                self._arrival_scale,
                self._send_scale,
                self._thresholds,
                self._due,
                self._held_since,
                self._newest_received,
                self._rng,
                self.slot,
                end,
                log,
            )
            yield Deliveries(*log[:, :count])


def _geometric_scale(probability: ArrayLike) -> np.ndarray:
    """An exponential variable times this, rounded down, counts the failures before a success."""
    with np.errstate(divide="ignore"):
        return np.asarray(-1 / np.log1p(-np.maximum(probability, 1e-30)))


@inner_kernel
def _write_spared(outage_by_sender: np.ndarray, senders: np.ndarray, active: int, spared: np.ndarray) -> None:
    """For each of the first `active` senders, the chance that none of the others breaks its link."""
    one, done = np.float32(1), 0
    if len(spared) < _DENSE_SLOT * active:
        # In a busy slot, whole rows are faster than picking entries from them.
        for k in range(len(spared)):
            spared[k] = one
        for done in range(4, active + 1, 4):
            a, b, c, d = senders[done - 4], senders[done - 3], senders[done - 2], senders[done - 1]
            for k in range(len(spared)):
                spared[k] *= (
                    (one - outage_by_sender[a, k])
                    * (one - outage_by_sender[b, k])
                    * (one - outage_by_sender[c, k])
                    * (one - outage_by_sender[d, k])
                )
    for n in range(active):
        chance = spared[senders[n]] if done else one
        for m in range(done, active):
            chance *= one - outage_by_sender[senders[m], senders[n]]
        spared[senders[n]] = chance


@kernel
def _advance(
    outage_by_sender: np.ndarray,
    solo: np.ndarray,
    shared: SharedReceivers | None,
    arrival_scale: np.ndarray,
    send_scale: np.ndarray,
    thresholds: np.ndarray,
    due: np.ndarray,
    held_since: np.ndarray,
    newest_received: np.ndarray,
    rng: np.random.Generator,
    slot: int,
    end: int,
    log: np.ndarray,
) -> tuple[int, int]:
    """Run until `end`, or until the log is full. Returns the slot reached and the number of deliveries."""
    first_due, next_due = np.empty(_CALENDAR, np.int64), np.empty(len(due), np.int64)
    senders, spared = np.empty(len(due), np.uint32), np.empty(len(due), np.float32)
    for day in range(_CALENDAR):
        first_due[day] = -1
    for i in range(len(due)):
        next_due[i], first_due[due[i] % _CALENDAR] = first_due[due[i] % _CALENDAR], i
    count = work = 0
    while slot < end and count < _LOG_ENTRIES and work < _CHUNK_WORK:
        today, active = slot % _CALENDAR, 0
        i, first_due[today] = first_due[today], -1
        while i >= 0:
            following = next_due[i]
            if due[i] == slot:
                senders[active] = i
                active += 1
            else:
                next_due[i], first_due[today] = first_due[today], i
            i = following
        _write_spared(outage_by_sender, senders, active, spared)
        if shared is not None:
            work += 20 * draw_outcomes(shared, senders, active)
        for n in range(active):
            i = int(senders[n])
            ready, chance = slot + 1, solo[i] * spared[i]
            if shared is not None and shared.outcome[i] >= 0:
                chance = shared.outcome[i]
            if rng.random() < chance:
                born = slot
                if arrival_scale[i] > 0:
                    # Looking back, the newest arrival is a geometric time ago, unless that predates the first.
                    born = max(held_since[i], slot - int(rng.standard_exponential() * arrival_scale[i]))
                    ready += int(rng.standard_exponential() * arrival_scale[i])
                log[0, count], log[1, count], log[2, count] = i, slot - newest_received[i], slot + 1 - born
                count += 1
                held_since[i], newest_received[i] = ready, born
                ready = max(ready, born + thresholds[i])
            due[i] = ready + int(min(rng.standard_exponential() * send_scale[i], _NEVER))
            next_due[i], first_due[due[i] % _CALENDAR] = first_due[due[i] % _CALENDAR], i
        slot, work = slot + 1, work + 1 + active * (active + 20)
    return slot, count
