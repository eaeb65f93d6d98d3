"""A user's network, with what its tables say about each link."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.files.links import LinkValues
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.formulations.sum_rate.problem import SumRate
from d2dopt.radio.network import Network


@dataclass(frozen=True, eq=False)
class Site:
    """A network that `read_site` has read, together with what its tables say about each link.

    Its methods build a problem on the network with the tables' weights, thresholds and required links filled in.

    Attributes
    ----------
    network : Network
        The devices, the gains between them and the links.
    values : LinkValues
        The tables' ``weights``, ``sinr_db`` (dB), ``demand`` (slots), ``required`` and ``arrival_rate`` (packets per
        slot). Each has shape ``(links,)`` in the order of ``network.links``, or is ``None`` if there is no such column.
        An empty threshold or arrival rate is NaN.
    notes : tuple of str
        What was read and how, one line each. Check here that the right columns were used.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> import pandas as pd
    >>> devices = pd.DataFrame({"name": ["a", "b", "c"], "x": [0, 10, 30], "y": 0})
    >>> links = pd.DataFrame({"tx": ["a", "c"], "rx": "b", "weight": [1, 3], "threshold": [6, None]})
    >>> site = d2d.read_site(devices, links=links, channel=d2d.PowerLaw(3), power_dbm=0, noise_dbm=-100)
    >>> problem = site.max_links(sinr_db=12)
    >>> problem.weights.tolist(), problem.sinr_db.tolist()
    ([1.0, 3.0], [6.0, 12.0])
    """

    network: Network
    values: LinkValues = field(default=LinkValues(), repr=False)
    notes: tuple[str, ...] = ()

    @property
    def demand(self) -> np.ndarray | None:
        """The slots that each link needs in a frame, of shape ``(links,)``, or ``None`` if no table gives them."""
        return self.values.demand

    def faded(self, *arguments: Any, **options: Any) -> "Site":
        """The same site, with one draw of shadowing and fast fading on its network.

        Parameters
        ----------
        *arguments, **options
            Those of `Network.faded`, such as `shadowing_db`, `fading` and `seed`.

        Returns
        -------
        Site

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Site(d2d.random_pairs(5, seed=0)).faded(fading="rayleigh", seed=0).network.has_fast_fading
        True
        """
        return replace(self, network=self.network.faded(*arguments, **options))

    def on_channels(self, channels: int | Iterable[int | str], cellular_channel: ArrayLike | None = None) -> "Site":
        """The same site on several radio channels, with the same gains on each.

        Parameters
        ----------
        channels, cellular_channel
            As in `Network.on_channels`.

        Returns
        -------
        Site

        Examples
        --------
        >>> import d2dopt as d2d
        >>> d2d.Site(d2d.random_pairs(5, seed=0)).on_channels([1, 6, 11]).network.radio_channels
        (1, 6, 11)
        """
        return replace(self, network=self.network.on_channels(channels, cellular_channel))

    def max_links(
        self, sinr_db: ArrayLike = MaxLinks.sinr_db, *, required: Iterable[tuple[object, object]] = (), **options: Any
    ) -> MaxLinks:
        """Build the problem of the most links in one slot, with the table's weights, thresholds and required links.

        Parameters
        ----------
        sinr_db : float or array of shape (links,), default 10
            The SINR threshold in dB of each link for which the table gives none.
        required : iterable of (sender, receiver), optional
            Links that must be on, by their devices' names, beside those that the table requires.
        **options
            Any other argument of `MaxLinks`. Weights given here replace the table's.

        Returns
        -------
        MaxLinks

        Raises
        ------
        ValueError
            If no device has a name given in `required`, or if `MaxLinks` refuses an argument.
        """
        given = {"sinr_db": sinr_db, "required": required, **options}
        return MaxLinks(self.network, **self.settings({"weights": None, **given}, given))

    def sum_rate(self, **options: Any) -> SumRate:
        """Build the problem of the greatest sum of rates, with the table's weights.

        Parameters
        ----------
        **options
            Any argument of `SumRate`. Weights given here replace the table's.

        Returns
        -------
        SumRate

        Raises
        ------
        ValueError
            If the network has no given links, or if `SumRate` refuses an argument.
        """
        return SumRate(self.network, **self.settings({"weights": None}, options))

    def min_age(self, sinr_db: ArrayLike = MinAge.sinr_db, **options: Any) -> MinAge:
        """Build the problem of the least age of information, with the table's weights, thresholds and arrival rates.

        Parameters
        ----------
        sinr_db : float or array of shape (links,), default 0
            The SINR threshold in dB of each link for which the table gives none.
        **options
            Any other argument of `MinAge`. Weights given here replace the table's, and ``arrival_rate`` fills its
            empty cells.

        Returns
        -------
        MinAge

        Raises
        ------
        ValueError
            If the network has no given links or two of them have one sender, or if `MinAge` refuses an argument.
        """
        given = {"sinr_db": sinr_db, **options}
        return MinAge(
            self.network, **self.settings({"weights": None, "arrival_rate": MinAge.arrival_rate, **given}, given)
        )

    def settings(self, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Combine the table's values with the caller's into the keyword arguments of any problem.

        Parameters
        ----------
        defaults : dict
            The problem's parameters, with their default values. A column of the table is used only if its name among
            ``weights``, ``sinr_db``, ``required``, ``demand`` and ``arrival_rate`` is one of these.
        given : dict
            The caller's arguments. ``sinr_db`` and ``arrival_rate`` fill the table's empty cells, ``weights``
            replaces the table's, and ``required`` adds links by their devices' names.

        Returns
        -------
        dict
            The arguments to pass to the problem's class after its network.

        Raises
        ------
        ValueError
            If both the table and `given` state the demand, or if no device has a name given in ``required``.
        """
        listed = {
            name: column for name, column in self.values._asdict().items() if name in defaults and column is not None
        }
        if given.keys() & {"flows", "gateway"}:  # Their packets take the place of the demands.
            listed.pop("demand", None)
        if "demand" in listed and "demand" in given:
            raise ValueError(
                "the table gives each link's demand: leave out demand=, or ignore it with columns={'demand': None}"
            )
        settings = listed | dict(given)
        for name in listed.keys() & {"sinr_db", "arrival_rate"}:
            otherwise = checks.floats(name, given.get(name, defaults[name]))
            otherwise = checks.one_each(name, otherwise, len(listed[name]), "link")
            settings[name] = np.where(np.isnan(listed[name]), otherwise, listed[name])
        if "required" in settings:
            rows = [self.network.link(*ends) for ends in given.get("required", ())]
            rows += np.asarray(self.network.links)[listed["required"]].tolist() if "required" in listed else []
            settings["required"] = rows or None
        return settings
