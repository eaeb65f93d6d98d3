"""What `solve_frame` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.explain import Explanation
from d2dopt.solvers.result import Infeasibility, Status, plain, relative_gap


@dataclass(frozen=True, eq=False)
class Frame:
    """Verified `slots` in which each link that can work is on as often as its demand.

    No such frame has fewer slots than `bound`. `first_fit` is the length that the usual baseline needs. `unserved`
    holds the wanted (sender, receiver) rows that cannot work even alone, and `why_unserved` says why. When the status
    is ``infeasible`` there are no slots, and `infeasibility` says why.
    """

    problem: MaxLinks = field(repr=False)
    status: Status
    slots: tuple[Schedule, ...]
    bound: int | None
    first_fit: int | None
    runtime: float
    why_unserved: tuple[Explanation, ...] = ()
    infeasibility: Infeasibility | None = None

    def __len__(self) -> int:
        return len(self.slots)

    @property
    def objective(self) -> int | None:
        """The number of slots."""
        return None if self.status == Status.INFEASIBLE else len(self.slots)

    @property
    def gap(self) -> float | None:
        return relative_gap(self.objective, self.bound)

    @property
    def unserved(self) -> np.ndarray:
        return np.array([why.link for why in self.why_unserved], np.int64).reshape(-1, 2)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, ready for JSON."""
        names = "status objective bound gap first_fit runtime infeasibility unserved why_unserved slots"
        return {name: plain(getattr(self, name)) for name in names.split()}

    def __repr__(self) -> str:
        return f"Frame({self.status}, {len(self)} slots, bound={self.bound}, {len(self.why_unserved)} links unserved)"
