"""Where instances come from: a built-in scenario with ranges, or the user's own generator.

Each kind of source turns a random generator into a problem and its columns, and describes itself for the manifest.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from d2dopt.datasets.columns import COLUMNS, MAX_LINKS, MIN_AGE, SCENARIO_COLUMNS
from d2dopt.datasets.network_rows import CHANNELS, Row, channel_columns, layout_columns
from d2dopt.datasets.ranges import Choice, Uniform, as_range, described
from d2dopt.datasets.rows import PROBLEMS, kind_of, problem_columns, require_storable
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Geometry
from d2dopt.radio.scenarios import random_cell, random_pairs

_SCENARIOS: dict[str, Callable[..., Any]] = {MAX_LINKS: random_cell, MIN_AGE: random_pairs}
_COUNTS = ("devices", "cellular_users", "links")


class Scenario:
    """One of the papers' settings, with any of its parameters changed or drawn from a range."""

    def __init__(self, kind: str, given: dict[str, Any]) -> None:
        if kind not in _SCENARIOS:
            raise ValueError(f"source must be {' or '.join(map(repr, _SCENARIOS))} or a function, got {kind!r}")
        self.kind = kind
        scenario, problem = _defaults(_SCENARIOS[kind]), _defaults(PROBLEMS[kind])
        channels = _extremes(as_range("channel", given.get("channel", scenario["channel"]), False))
        if any(type(channel) not in CHANNELS for channel in channels):
            raise TypeError("channel must be PowerLaw or ITU1411; for any other, pass a generator of your own")
        of_channel = [name for name in vars(channels[0]) if all(name in vars(channel) for channel in channels)]
        known = [*scenario, *of_channel, *problem]
        for name in given:
            if name not in known:
                raise TypeError(f"{kind} has no parameter {name!r}; its parameters are {', '.join(known)}")
        values = scenario | problem | given
        # Sorted, so that the draws do not depend on the order of the user's arguments.
        self.parameters = {name: as_range(name, values[name], name in _COUNTS) for name in sorted(values)}
        self._drawn = {name: one for name, one in self.parameters.items() if isinstance(one, (Uniform, Choice))}
        self._names = [*scenario], [name for name in of_channel if name in given], [*problem]
        self._fixed = None if self._drawn else self._arguments(self.parameters)

    def make(self, rng: np.random.Generator, instance: int, check: bool) -> tuple[Any, Row]:
        if self._fixed:
            return self._build(rng, *self._fixed)
        drawn = {name: one.draw(rng, name in _COUNTS) for name, one in self._drawn.items()}
        return self._build(rng, *self._arguments(self.parameters | drawn))

    def columns(self) -> set[str]:
        """Found by building an instance at each end of each range, which also refuses a bad range at once."""
        lows = {name: _extremes(one)[0] for name, one in self.parameters.items()}
        corners = [lows] + [lows | {name: end} for name, one in self._drawn.items() for end in one.extremes[1:]]
        rows = [self._build(np.random.default_rng(0), *self._arguments(corner))[1] for corner in corners]
        return {name for row in rows for name in row}

    def describe(self) -> dict[str, Any]:
        return {name: described(value) for name, value in self.parameters.items()}

    def _arguments(self, values: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any], Row]:
        """The scenario's arguments, the problem's, and both as columns."""
        scenario, of_channel, problem = ({name: values[name] for name in names} for names in self._names)
        if of_channel:
            scenario["channel"] = replace(scenario["channel"], **of_channel)
        row = scenario | problem | channel_columns(scenario["channel"])
        return scenario, problem, {name: value for name, value in row.items() if value is not None}

    def _build(self, rng: np.random.Generator, scenario: dict[str, Any], problem: dict[str, Any], row: Row) -> Any:
        network = _SCENARIOS[self.kind](seed=rng, **scenario)
        return PROBLEMS[self.kind](network, **problem), row | layout_columns(network, self.kind == MIN_AGE)


class Custom:
    """The user's function from a random generator, and the instance's number if it asks, to a problem."""

    def __init__(self, function: Callable[..., Any], first_rng: np.random.Generator) -> None:
        self.function = function
        self._takes_instance = "instance" in list(inspect.signature(function).parameters)[1:]
        self.kind = kind_of(self._problem(first_rng, 0))

    def make(self, rng: np.random.Generator, instance: int, check: bool) -> tuple[Any, Row]:
        problem = self._problem(rng, instance)
        if kind_of(problem) != self.kind:
            raise ValueError(f"a dataset holds one kind of problem: this one is {kind_of(problem)}, not {self.kind}")
        row = problem_columns(problem)
        # Rebuilding costs as much as a small label, so ordinary networks get a sample and the user's own code all.
        network = problem.network
        if check or type(network) is not Network or (isinstance(network.paths, Geometry) and "gain" in row):
            require_storable(problem, row)
        return problem, row

    def columns(self) -> set[str]:
        """All that the problem can have, since the next instance may need any of them."""
        return {name for name, one in COLUMNS.items() if one.only in (None, self.kind)} - {*SCENARIO_COLUMNS}

    def describe(self) -> dict[str, Any]:
        return {"generator": identity(self.function)}

    def _problem(self, rng: np.random.Generator, instance: int) -> Any:
        return self.function(rng, instance=instance) if self._takes_instance else self.function(rng)


def identity(function: Callable[..., Any]) -> str:
    """A function's name and a digest of its code, to which comments, layout and the file's name make no difference."""
    while isinstance(function, partial):
        function = function.func
    named: Any = function if hasattr(function, "__name__") else type(function)
    code = getattr(inspect.unwrap(function if named is function else named.__call__), "__code__", None)
    digest = hashlib.sha256(repr(list(_code_parts(code))).encode()).hexdigest()
    return f"{named.__name__} (code {digest[:12]})"


def _code_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, CodeType):
        yield value.co_code, value.co_names
        for constant in value.co_consts:
            yield from _code_parts(constant)
    else:
        yield sorted(map(repr, value)) if isinstance(value, frozenset) else value  # A set's order varies by process.


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """The arguments that have a column of one value, with their defaults."""
    arguments = inspect.signature(function).parameters
    return {name: one.default for name, one in arguments.items() if name in COLUMNS and name != "weights"}


def _extremes(value: Any) -> list[Any]:
    return value.extremes if isinstance(value, (Uniform, Choice)) else [value]
