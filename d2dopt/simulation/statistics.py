"""What a simulation measured."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.formulations.min_age.problem import MinAge
from d2dopt.intervals import half_width
from d2dopt.simulation.per_slot import PerSlot
from d2dopt.simulation.random_access import RandomAccess, ages_below

OLDEST = 1_000_000  # The distribution counts every greater age as this one.


@dataclass(frozen=True, eq=False)
class Simulation:
    """What `simulate` measured. Means over links are weighted by the problem's weights.

    Attributes
    ----------
    problem : MinAge
        The problem that was simulated, of ``N`` links.
    slots : int
        How many slots were measured.
    age : ndarray, shape (N,)
        Each link's mean age, in slots.
    throughput : ndarray, shape (N,)
        Each link's deliveries per slot.
    peak_age : ndarray, shape (N,)
        Each link's mean age in the slots of its deliveries. A link that never delivered has the age that it reached.
    age_distribution : ndarray
        Entry ``a`` is the weighted share of links and slots with age ``a``. Ages over 1,000,000 count as that.
    batches : tuple of Simulation
        The run's 20 consecutive parts, from which `interval` is estimated.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> run = d2d.simulate(d2d.MinAge(d2d.random_pairs(10, seed=0)), 0.5, slots=5_000)
    >>> low, high = run.interval("mean_age")
    >>> print(low < run.mean_age < high, run.percentile(25))
    True 1
    """

    problem: MinAge = field(repr=False)
    slots: int
    age: np.ndarray = field(repr=False)
    throughput: np.ndarray = field(repr=False)
    peak_age: np.ndarray = field(repr=False)
    age_distribution: np.ndarray = field(repr=False)
    batches: tuple["Simulation", ...] = field(default=(), repr=False)

    @property
    def mean_age(self) -> float:
        """The weighted mean of the ages, in slots."""
        return self.problem.mean(self.age)

    @property
    def mean_throughput(self) -> float:
        """The weighted mean of the throughputs, in deliveries per slot."""
        return self.problem.mean(self.throughput)

    @property
    def mean_peak_age(self) -> float:
        """The weighted mean of the peak ages, in slots."""
        return self.problem.mean(self.peak_age)

    def percentile(self, percent: ArrayLike) -> Any:
        """The least age that is not exceeded in a given share of all links and slots.

        Parameters
        ----------
        percent : float or array_like
            The share, from 0 to 100.

        Returns
        -------
        int or ndarray
            Ages in slots, in the shape of `percent`.
        """
        values = checks.floats("percent", percent)
        checks.require("percent", values, (values >= 0) & (values <= 100), "between 0 and 100")
        ages = np.flatnonzero(self.age_distribution)
        covered = np.cumsum(self.age_distribution[ages])
        return ages[np.searchsorted(covered, values / 100 * covered[-1])]

    def interval(
        self, statistic: str | Callable[["Simulation"], Any] = "mean_age", confidence: float = 0.95
    ) -> tuple[Any, Any]:
        """A confidence interval for a statistic, by Student's t over the batches.

        It holds if each batch, a twentieth of the run, is much longer than the ages.

        Parameters
        ----------
        statistic : str or callable
            ``"mean_age"``, ``"mean_throughput"``, ``"mean_peak_age"``, ``"age"``, ``"throughput"`` or ``"peak_age"``,
            or a function that takes a `Simulation` and returns a number or an array.
        confidence : float
            The chance that the interval covers the true value, between 0 and 1.

        Returns
        -------
        low, high : float or ndarray
            The two ends, in the statistic's shape and unit. They are infinite for a run of one slot.

        Raises
        ------
        ValueError
            If the statistic is unknown or the confidence is out of range.
        """
        if not 0 < checks.number("confidence", confidence) < 1:
            raise ValueError(f"confidence must be above 0 and below 1, got {confidence}")
        if isinstance(statistic, str) and statistic not in _STATISTICS:
            raise ValueError(f"statistic must be one of {', '.join(_STATISTICS)} or a function, got {statistic!r}")
        read = (lambda run: getattr(run, statistic)) if isinstance(statistic, str) else statistic
        centre = read(self)
        if len(self.batches) < 2:
            return centre - np.inf, centre + np.inf
        margin = half_width([read(batch) for batch in self.batches], confidence)
        return centre - margin, centre + margin

    def to_dict(self) -> dict[str, Any]:
        """The statistics by name, with 95% intervals for the means and the 50th, 90th and 99th percentiles."""
        return {
            "slots": self.slots,
            **{name: getattr(self, name) for name in _STATISTICS},
            "intervals": {name: self.interval(name) for name in _STATISTICS if name.startswith("mean_")},
            "age_percentiles": {str(percent): self.percentile(percent) for percent in (50, 90, 99)},
        }

    def __repr__(self) -> str:
        return (
            f"Simulation({self.slots} slots, mean_age={self.mean_age:.4g}, mean_throughput={self.mean_throughput:.4g})"
        )


_STATISTICS = ("mean_age", "mean_throughput", "mean_peak_age", "age", "throughput", "peak_age")


def measure(problem: MinAge, process: RandomAccess | PerSlot, slots: int) -> Simulation:
    """Run `process` for `slots` more slots.

    Between deliveries an age climbs by one a slot, so everything follows from where each climb starts and stops.
    """
    links, first_age = len(problem.links), process.age
    deliveries, peak_total, age_total = np.zeros((3, links))
    size = min(first_age.max() + slots, OLDEST) + 1
    climbs, overflow = np.zeros(size), 0.0  # Climbs that reach each age, less those that reach the one before.

    def count(link: np.ndarray, start: np.ndarray, stop: np.ndarray) -> None:
        nonlocal overflow
        weight = problem.weight[link]
        age_total[:] += np.bincount(link, ages_below(stop) - ages_below(start), links)
        np.add.at(climbs, np.minimum(start, size - 1), weight)
        np.subtract.at(climbs, np.minimum(stop, size - 1), weight)
        if size > OLDEST:
            overflow += weight @ (np.maximum(stop, OLDEST) - np.maximum(start, OLDEST))

    oldest = np.zeros(links, np.int64)
    for link, before, after in process.run(slots):
        count(link, after, before + 1)
        deliveries += np.bincount(link, minlength=links)
        peak_total += np.bincount(link, before, links)
        np.maximum.at(oldest, link, before)
    count(np.arange(links), first_age, process.age)

    reached = np.maximum(process.age - 1, 1)
    distribution = np.cumsum(climbs[: np.maximum(oldest, reached)[problem.weight > 0].max() + 1]).clip(min=0)
    distribution[OLDEST:] = overflow
    peak_age = np.where(deliveries > 0, peak_total / np.maximum(deliveries, 1), reached)
    return Simulation(problem, slots, age_total / slots, deliveries / slots, peak_age, distribution / slots)


def joined(batches: list[Simulation]) -> Simulation:
    """Consecutive batches as one run."""
    slots = sum(batch.slots for batch in batches)
    age, throughput, peaks = np.zeros((3, len(batches[0].age)))
    distribution = np.zeros(max(len(batch.age_distribution) for batch in batches))
    for batch in batches:
        share = batch.slots / slots
        age += share * batch.age
        throughput += share * batch.throughput
        peaks += share * batch.throughput * batch.peak_age
        distribution[: len(batch.age_distribution)] += share * batch.age_distribution
    peak_age = np.divide(peaks, throughput, out=batches[-1].peak_age.copy(), where=throughput > 0)
    return Simulation(batches[0].problem, slots, age, throughput, peak_age, distribution, tuple(batches))
