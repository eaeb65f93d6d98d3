"""A user's network, with what its tables say about each link."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.files.links import LinkValues
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.radio.network import Network


@dataclass(frozen=True, eq=False)
class Site:
    """What `read_site` returns. `notes` say which columns were read and how, one line each.

    `max_links` and `min_age` take their problem's arguments, and add the weights, thresholds and required links of the
    table. `sinr_db` then serves the links whose threshold cell is empty.
    """

    network: Network
    values: LinkValues = field(default=LinkValues(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def demand(self) -> np.ndarray | None:
        """The slots that each link needs, for `solve_frame`."""
        return self.values.demand

    def max_links(
        self, sinr_db: ArrayLike = MaxLinks.sinr_db, *, required: Iterable[tuple[object, object]] = (), **options: Any
    ) -> MaxLinks:
        """`required` holds (sender, receiver) names."""
        rows = [self.network.link(*ends) for ends in required]
        if self.values.required is not None:
            rows += np.asarray(self.network.links)[self.values.required].tolist()
        return MaxLinks(self.network, required=rows or None, **self._per_link(sinr_db) | options)

    def min_age(self, sinr_db: ArrayLike = MinAge.sinr_db, **options: Any) -> MinAge:
        return MinAge(self.network, **self._per_link(sinr_db) | options)

    def _per_link(self, sinr_db: ArrayLike) -> dict[str, Any]:
        if (listed := self.values.sinr_db) is not None:
            otherwise = checks.one_each("sinr_db", checks.floats("sinr_db", sinr_db), len(listed), "link")
            sinr_db = np.where(np.isnan(listed), otherwise, listed)
        return {"sinr_db": sinr_db, "weights": self.values.weights}
