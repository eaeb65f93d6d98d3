"""What a method proposes, and what `solve` returns once it has checked that."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

Solution = TypeVar("Solution")


class SolverError(RuntimeError):
    """A back end failed."""


class Status(StrEnum):
    OPTIMAL = "optimal"  # Proved by the bound.
    FEASIBLE = "feasible"  # Valid, with no proof.
    TIME_LIMIT = "time_limit"  # Valid, and stopped early by the time limit or the work limit.
    INFEASIBLE = "infeasible"  # No schedule exists, not even the empty one.


class Proposal(NamedTuple):
    """A method's unchecked answer, its bound on the optimum if it has one, and whether a limit stopped it."""

    answer: Any
    bound: float | None = None
    stopped: bool = False


class Verified(NamedTuple):
    """A proposal after checking and repair, with the objective and bound that `solve` stands behind."""

    solution: Any
    objective: float
    bound: float | None
    repairs: tuple[str, ...]


class Infeasibility(NamedTuple):
    """Why no schedule exists, and the required links that cannot be on together, if those are the cause."""

    reason: str
    links: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


@dataclass(frozen=True, eq=False)
class Result(Generic[Solution]):
    """A verified answer.

    `objective` is computed from `solution`, never taken from the method. `bound` is proved: no solution does better.
    `proposal` is the method's raw answer and `repairs` says what had to change. When the status is ``infeasible``,
    `objective` and `solution` are ``None`` and `infeasibility` says why.
    """

    status: Status
    objective: float | None
    bound: float | None
    method: str
    runtime: float
    solution: Solution | None = field(repr=False)
    proposal: Any = field(default=None, repr=False)
    repairs: tuple[str, ...] = ()
    infeasibility: Infeasibility | None = None

    @property
    def gap(self) -> float | None:
        """``|bound - objective| / |objective|``, or ``None`` without a bound."""
        return relative_gap(self.objective, self.bound)

    @property
    def repaired(self) -> bool:
        return bool(self.repairs)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, ready for JSON. Infinities become ``None``."""
        names = ("status", "objective", "bound", "gap", "method", "runtime", "repairs", "infeasibility", "solution")
        return {name: plain(getattr(self, name)) for name in names}


def relative_gap(objective: float | None, bound: float | None) -> float | None:
    if objective is None or bound is None:
        return None
    if bound == objective:
        return 0.0
    return abs(bound - objective) / abs(objective) if 0 < abs(objective) < math.inf else math.inf


def plain(value: Any) -> Any:
    """`value` as nested dicts, lists and scalars that JSON can hold."""
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, StrEnum):
        return value.value
    return None if isinstance(value, float) and not math.isfinite(value) else value
