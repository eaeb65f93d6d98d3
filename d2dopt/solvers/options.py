"""The options that every method takes, and the budget of time and work that they grant."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from d2dopt import checks, interrupts
from d2dopt.compiled import clock

DEFAULT_TIME_LIMIT = 60.0


@dataclass
class Budget:
    """What one solve has left.

    Work is counted from the operations done, never from the clock, so a work limit stops every run at the same
    point. One unit is roughly a second of one core.
    """

    deadline: float = math.inf
    work_left: float = math.inf
    whole: "Budget | None" = None

    @classmethod
    def starting_now(cls, time_limit: float | None, work_limit: float | None) -> "Budget":
        return cls(clock() + seconds_allowed(time_limit, work_limit), _limit("work_limit", work_limit))

    @property
    def seconds_left(self) -> float:
        interrupts.check()  # Every long loop asks this between its steps.
        return self.deadline - clock()

    @property
    def left(self) -> float:
        """Seconds or units of work, whichever runs out first."""
        return min(self.seconds_left, self.work_left)

    @property
    def exhausted(self) -> bool:
        return self.left <= 0

    def require_time(self) -> None:
        if self.seconds_left <= 0:
            raise TimeoutError

    def spend(self, work: float) -> None:
        self.work_left -= work
        if self.whole:
            self.whole.spend(work)

    def part(self, fraction: float, reserve: float = 0.0) -> "Budget":
        """A budget for `fraction` of what is left after `reserve`. What it spends is taken from this one too."""
        seconds, work = (fraction * (left - reserve) for left in (self.seconds_left, self.work_left))
        return Budget(clock() + seconds, work, self)

    def at_least(self, grace: float) -> "Budget":
        """What is left, or `grace` if that is more, for a step without which there is no answer."""
        return Budget(max(self.deadline, clock() + grace), max(self.work_left, grace), self)

    def give_up(self) -> None:
        """Count as exhausted, because the next step would not fit."""
        self.work_left = 0.0


class Options(NamedTuple):
    """`start` is the user's own value, which the method checks."""

    budget: Budget
    start: Any
    tol: float
    seed: int
    threads: int


def seconds_allowed(time_limit: float | None, work_limit: float | None) -> float:
    """With neither limit the default time limit applies. A work limit alone leaves the clock out."""
    return DEFAULT_TIME_LIMIT if time_limit is None and work_limit is None else _limit("time_limit", time_limit)


def _limit(name: str, value: float | None) -> float:
    return math.inf if value is None or value == math.inf else checks.number(name, value, at_least=0)
