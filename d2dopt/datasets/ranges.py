"""Parameters that are drawn afresh for each instance."""

import math
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

import numpy as np

from d2dopt import checks


@dataclass(frozen=True)
class Uniform:
    """Between `low` and `high`. For a count, a whole number, with both ends included."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator, whole: bool) -> Any:
        return int(rng.integers(int(self.low), int(self.high) + 1)) if whole else rng.uniform(self.low, self.high)

    @property
    def extremes(self) -> list[Any]:
        """The two ends of the range."""
        return [self.low, self.high]


@dataclass(frozen=True)
class LogUniform(Uniform):
    """A range for `generate` that is uniform in the logarithm: as likely from 0.01 to 0.1 as from 0.1 to 1.

    Parameters
    ----------
    low, high : float
        The ends of the range, above 0, in the unit of the parameter. A count is drawn as a whole number, with both ends
        included.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> sides = d2d.datasets.LogUniform(200, 2000)
    >>> d2d.datasets.generate("min-age", "sides", count=2, links=5, side_m=sides, workers=0).recipe["side_m"]
    {'log_uniform': [200.0, 2000.0]}
    """

    def draw(self, rng: np.random.Generator, whole: bool) -> Any:
        """One value from the random generator `rng`, as a whole number if `whole` is true."""
        value = math.exp(rng.uniform(math.log(self.low), math.log(self.high + whole)))
        return min(max(int(value) if whole else value, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """One of `extremes`, each as likely as the next."""

    extremes: list[Any]

    def draw(self, rng: np.random.Generator, whole: bool) -> Any:
        return self.extremes[rng.integers(len(self.extremes))]


def as_range(name: str, value: Any, kind: type) -> Any:
    """A tuple as a `Uniform` and a list as a `Choice`. Numbers are checked, and 10 and 10.0 become the same."""

    def checked(one: Any) -> Any:
        if one is None or (kind is float and isinstance(one, float) and one == -math.inf):  # Such as no noise at all.
            return one
        if kind in (int, float):
            return checks.whole(name, one) if kind is int else checks.number(name, one)
        return checks.instance(name, one, kind)

    if isinstance(value, list) and value:
        return Choice([checked(one) for one in value])
    if isinstance(value, tuple) and len(value) == 2:
        value = Uniform(*value)
    if isinstance(value, (list, tuple, np.ndarray)):
        raise ValueError(
            f"{name} must be a value, a (low, high) range or a list to choose from; "
            "for one value per device or link, pass a generator of your own"
        )
    if not isinstance(value, Uniform):
        return checked(value)
    checks.number(name, value.low, above=0 if isinstance(value, LogUniform) else -math.inf)
    if checks.number(name, value.high) < value.low:
        raise ValueError(f"{name} must run from low to high, got {value.low} to {value.high}")
    return type(value)(checked(value.low), checked(value.high))


def described(value: Any) -> Any:
    """A parameter as the manifest records it."""
    if isinstance(value, Choice):
        return {"choice": [described(one) for one in value.extremes]}
    if isinstance(value, Uniform):
        return {"log_uniform" if isinstance(value, LogUniform) else "uniform": value.extremes}
    if is_dataclass(value) and not isinstance(value, type):
        return {type(value).__name__: {name: described(one) for name, one in asdict(value).items()}}
    if isinstance(value, np.generic):
        return described(value.item())
    return str(value) if value == -math.inf else value  # JSON has no infinity.
