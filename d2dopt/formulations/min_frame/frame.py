"""A sequence of slots, each a schedule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np

from d2dopt.formulations.min_frame.problem import MinFrame
from d2dopt.formulations.schedule import Schedule

_SHOWN_ROWS, _SHOWN_LINKS = 25, 4
_SCHEDULE_COLUMNS = ("sinr_db", "margin_db", "outage")


@dataclass(frozen=True, eq=False, repr=False)
class Frame:
    """A solution of `MinFrame`: slots in which each link that can work is on at least as often as its demand.

    It is the `solution` of the result of `solve`. The frame from `solve_frame` also has that result's ``status``,
    ``bound``, ``gap``, ``objective``, ``runtime`` and ``infeasibility``. ``len(frame)`` is the number of slots.

    Attributes
    ----------
    problem : MinFrame
        The problem that it solves.
    schedules : tuple of Schedule
        The schedules in the order of their use. `slots` lists them slot by slot.
    repeats : ndarray of int, shape (len(schedules),)
        How many slots in a row use each schedule.
    unserved : ndarray of int, shape (U, 2)
        The (sender, receiver) rows that have a demand but cannot work, even with only the required links on.
    first_fit : int or None
        The slots needed when each link, in the given order, takes the first slots that it fits in. It is ``None`` for
        a frame from your own function, and where the time limit was too short to work it out.
    explain_alone : callable
        Gives an `Explanation` for each of some (sender, receiver) rows, with only the required links on.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> gain = [[1, 1, 0], [1, 1, 0], [0, 0, 0]]  # Two links jam each other, and the third has no signal.
    >>> network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=-90, names="abcxyz")
    >>> frame = d2d.solve(d2d.MinFrame(d2d.MaxLinks(network), demand=[2, 1, 1]), "greedy").solution
    >>> [slot.names for slot in frame.slots]
    [[('a', 'x')], [('a', 'x')], [('b', 'y')]]
    >>> print(*frame.why_unserved)
    c -> z is too weak alone: no signal arrives
    """

    problem: MinFrame
    schedules: tuple[Schedule, ...]
    repeats: np.ndarray
    unserved: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    first_fit: int | None = None
    explain_alone: Callable[[np.ndarray], list[Any]] = list

    def __len__(self) -> int:
        return int(self.repeats.sum())

    @cached_property
    def slots(self) -> tuple[Schedule, ...]:
        """The schedule of each slot."""
        return tuple(chain.from_iterable(map(repeat, self.schedules, self.repeats.tolist())))

    @cached_property
    def why_unserved(self) -> tuple[Any, ...]:
        """An `Explanation` for each row of `unserved`."""
        return tuple(self.explain_alone(self.unserved))

    @property
    def assignments(self) -> np.ndarray:
        """A row of (slot, sender, receiver) for each transmission, of shape (T, 3). Slots count from zero."""
        links = np.concatenate([self.unserved[:0], *(slot.links for slot in self.slots)])
        return np.column_stack([np.repeat(np.arange(len(self)), list(map(len, self.slots))), links])

    def table(self) -> dict[str, list[Any]]:
        """Columns by heading, with a row for each transmission, and then one with no slot for each unserved link."""
        (slot, sender, receiver), blank = self.assignments.T.tolist(), [None] * len(self.unserved)
        senders, receivers = self.unserved.T.tolist()
        columns = {"slot": slot + blank, "sender": sender + senders, "receiver": receiver + receivers}
        for name in _SCHEDULE_COLUMNS:
            runs = zip(self.schedules, self.repeats.tolist(), strict=True)
            columns[name] = [value for one, times in runs for value in getattr(one, name).tolist() * times] + blank
        return columns

    def summary(self) -> list[str]:
        """Lines of text that give the length, the first slots and the first unserved links."""
        lines = [f"slots: {len(self):,}" + ("" if self.first_fit is None else f"; first fit needs {self.first_fit:,}")]
        for number, slot in enumerate(self.slots[:_SHOWN_ROWS]):
            named = ", ".join(map(self.problem.network.link_name, slot.links[:_SHOWN_LINKS]))
            more = f" and {len(slot) - _SHOWN_LINKS:,} more" if len(slot) > _SHOWN_LINKS else ""
            lines.append(f"  slot {number}: {named}{more}")
        lines += _rest(len(self))
        if count := len(self.unserved):
            lines.append(f"cannot be served: {count:,} link{'s' * (count > 1)}")
            lines += [f"  {why}" for why in self.explain_alone(self.unserved[:_SHOWN_ROWS])] + _rest(count)
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The first-fit length, the unserved links and the slots, by name."""
        return {name: getattr(self, name) for name in ("first_fit", "unserved", "why_unserved", "slots")}

    def __repr__(self) -> str:
        return f"Frame({len(self)} slots, {len(self.unserved)} links unserved)"


def _rest(count: int) -> list[str]:
    return [f"  and {count - _SHOWN_ROWS:,} more: --json or --out FILE gives them all"] * (count > _SHOWN_ROWS)
