"""A user's network, with what its tables say about each link."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.files.links import LinkValues
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.radio.network import Network

_SHARED = {"weights": None, "sinr_db": None}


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
        return MaxLinks(
            self.network,
            **self.settings(_SHARED | {"required": None}, options | {"sinr_db": sinr_db, "required": required}),
        )

    def min_age(self, sinr_db: ArrayLike = MinAge.sinr_db, **options: Any) -> MinAge:
        return MinAge(self.network, **self.settings(_SHARED, options | {"sinr_db": sinr_db}))

    def settings(self, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        listed = {
            name: column for name, column in self.values._asdict().items() if name in defaults and column is not None
        }
        if "demand" in listed and "demand" in given:
            raise ValueError(
                "the table gives each link's demand: leave out demand=, or ignore it with columns={'demand': None}"
            )
        settings = listed | dict(given)
        if "sinr_db" in listed:
            otherwise = checks.floats("sinr_db", given.get("sinr_db", defaults["sinr_db"]))
            otherwise = checks.one_each("sinr_db", otherwise, len(listed["sinr_db"]), "link")
            settings["sinr_db"] = np.where(np.isnan(listed["sinr_db"]), otherwise, listed["sinr_db"])
        if "required" in settings:
            rows = [self.network.link(*ends) for ends in given.get("required", ())]
            rows += np.asarray(self.network.links)[listed["required"]].tolist() if "required" in listed else []
            settings["required"] = rows or None
        return settings
