"""Where instances come from: a built-in scenario with ranges, or the user's own generator.

Each kind of source turns a random generator into a problem and its columns, and describes itself for the manifest.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import MISSING, replace
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from d2dopt.catalogue.entries import ProblemKind, loaded
from d2dopt.catalogue.problems import kind_of
from d2dopt.catalogue.scenarios import SCENARIOS, choose_scenario
from d2dopt.datasets.network_rows import CHANNELS, Row, layout_columns, runs_own_code
from d2dopt.datasets.ranges import Choice, Uniform, as_range, described
from d2dopt.datasets.rows import columns_of, parts_of, problem_columns, require_storable


class Drawn:
    """A problem on one of the scenarios, with any parameter of either changed or drawn from a range."""

    def __init__(self, kind: ProblemKind, scenario: str | None, given: dict[str, Any]) -> None:
        self.kind, self._name = kind, choose_scenario(kind, scenario, given)
        self._scenario = SCENARIOS[self._name]
        arguments = inspect.signature(loaded(self._scenario.function)).parameters
        network = {
            name: one.default for name, one in arguments.items() if name in (*self._scenario.parameters, "channel")
        }
        offered = {name: one for name, one in kind.all_parameters.items() if one.flag and one.type is not tuple}
        problem = {name: default for name, default in kind.defaults.items() if name in offered}
        of_channel = _shared_fields(given.get("channel", network["channel"])) if "channel" in network else []
        known = [*network, *of_channel, *problem]
        for name in given:
            if name not in known:
                raise TypeError(
                    f"{kind.name} on {self._scenario.summary} has no parameter {name!r}; "
                    f"its parameters are {', '.join(known)}"
                )
        self._types = {name: one.type for name, one in {**self._scenario.parameters, **offered}.items()}
        self._names = [*network], [name for name in of_channel if name in given]
        # Sorted, so that the draws do not depend on the order of the user's arguments.
        self._values = {name: self._range(name, one) for name, one in sorted((network | problem | given).items())}
        self._drawn = {name: one for name, one in self._values.items() if isinstance(one, (Uniform, Choice))}
        self.defaults = {name: described(one) for name, one in (network | problem).items() if one is not MISSING}
        self.defaults["scenario"] = kind.scenario
        self.columns = columns_of(kind, self._scenario.parameters)
        # Reading the other columns off each problem costs a tenth of a small label, and as a rule they do not vary.
        self._same_in_all: Row | None = None
        if not self._drawn:
            problems, rows = zip(*(self._build(np.random.default_rng(n), self._values) for n in range(3)), strict=True)
            layout = layout_columns(problems[0].network, kind.by_link)
            rest = [{name: one for name, one in row.items() if name not in layout} for row in rows]
            if all(np.isscalar(one) for row in rest for one in row.values()) and rest[0] == rest[1] == rest[2]:
                self._same_in_all = rest[0]

    def make(self, rng: np.random.Generator, instance: int, check: bool) -> tuple[Any, Row]:
        drawn = {name: one.draw(rng, self._types.get(name) is int) for name, one in self._drawn.items()}
        problem, row = self._build(rng, self._values | drawn)
        if check:
            require_storable(self.kind, problem, row)
        return problem, row

    def used(self) -> set[str]:
        """Found by building an instance at each end of each range, which also refuses a bad range at once."""
        lows = {name: _extremes(one)[0] for name, one in self._values.items()}
        corners = [lows] + [lows | {name: end} for name, one in self._drawn.items() for end in one.extremes[1:]]
        names = {name for corner in corners for name in self._build(np.random.default_rng(0), corner)[1]}
        # Where several parameters shape the network, a column may need two of them off their low ends at once.
        with suppress(ValueError):
            highs = {name: _extremes(one)[-1] for name, one in self._values.items()}
            names.update(self._build(np.random.default_rng(0), highs)[1] if len(self._drawn) > 1 else ())
        return names

    def describe(self) -> dict[str, Any]:
        return {"scenario": self._name} | {name: described(value) for name, value in self._values.items()}

    def _range(self, name: str, value: Any) -> Any:
        if value is MISSING:
            raise TypeError(f"{self.kind.name} needs a value for its parameter {name}")
        return as_range(name, value, self._types.get(name, object if name == "channel" else float))

    def _build(self, rng: np.random.Generator, values: dict[str, Any]) -> tuple[Any, Row]:
        arguments, of_channel = ({name: values[name] for name in names} for names in self._names)
        if of_channel:
            arguments["channel"] = replace(arguments["channel"], **of_channel)
        problem = self.kind.build(self._scenario.function(seed=rng, **arguments), values)
        if self._same_in_all:
            return problem, self._same_in_all | layout_columns(problem.network, self.kind.by_link)
        row = {name: values[name] for name in self._scenario.parameters if values[name] is not None}
        return problem, problem_columns(self.kind, problem) | row


class Custom:
    """The user's function from a random generator, and the instance's number if it asks, to a problem."""

    def __init__(self, function: Callable[..., Any], first_rng: np.random.Generator) -> None:
        self.function = function
        self._takes_instance = "instance" in list(inspect.signature(function).parameters)[1:]
        self.kind = kind_of(first := self._problem(first_rng, 0))
        self._has_unlisted_fields = parts_of(self.kind, first)[1].keys() != self.kind.all_parameters.keys()
        self.defaults: dict[str, Any] = {}
        self.columns = columns_of(self.kind, {})

    def make(self, rng: np.random.Generator, instance: int, check: bool) -> tuple[Any, Row]:
        problem = self._problem(rng, instance)
        if (name := kind_of(problem).name) != self.kind.name:
            raise ValueError(f"a dataset holds one kind of problem: this one is {name}, not {self.kind.name}")
        row = problem_columns(self.kind, problem)
        # Rebuilding costs as much as a small label, so ordinary networks get a sample and the user's own code all.
        if check or runs_own_code(problem.network) or self._has_unlisted_fields:
            require_storable(self.kind, problem, row)
        return problem, row

    def used(self) -> set[str]:
        """All that the problem can have, since the next instance may need any of them."""
        return set(self.columns)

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


def _shared_fields(channel: Any) -> list[str]:
    """The parameters of a channel, or those that all of a list of channels have."""
    channels = _extremes(as_range("channel", channel, object))
    if any(type(one) not in CHANNELS.values() for one in channels):
        raise TypeError("channel must be a built-in model; for any other, pass a generator of your own")
    return [name for name in vars(channels[0]) if all(name in vars(one) for one in channels)]


def _extremes(value: Any) -> list[Any]:
    return value.extremes if isinstance(value, (Uniform, Choice)) else [value]
