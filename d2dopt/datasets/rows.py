"""A problem and its label as one row, and back."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from d2dopt.datasets.columns import MAX_LINKS, MIN_AGE
from d2dopt.datasets.network_rows import (
    CHANNELS,
    Row,
    either,
    gain_matrix,
    layout_columns,
    network_from,
    one_or_each,
    paired,
    radio_columns,
    square,
)
from d2dopt.formulations.max_links import MaxLinks
from d2dopt.formulations.min_age import MinAge
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Geometry, Measured
from d2dopt.solvers.result import Result, Status

SPLITS = ("train", "validation", "test")
PROBLEMS: dict[str, type] = {MAX_LINKS: MaxLinks, MIN_AGE: MinAge}

_KINDS = {problem: kind for kind, problem in PROBLEMS.items()}
_SETTINGS = {
    MAX_LINKS: ("sinr_db", "cellular_sinr_db", "weights", "margin_db", "max_outage"),
    MIN_AGE: ("sinr_db", "weights", "arrival_rate", "age_weight"),
}
_GOLDEN = 0x9E3779B97F4A7C15  # Multiples of the golden ratio spread evenly, so even a few rows split near 8:1:1.


class Label(NamedTuple):
    """What the solver found for one instance.

    `solution` holds (sender, receiver) rows for `MaxLinks` and one probability per link for `MinAge`. As in a
    `Result`, it and `objective` are ``None`` where the status is ``infeasible``.
    """

    instance: int
    status: Status
    objective: float | None
    bound: float | None
    solution: np.ndarray | None


def split_numbers(instances: range) -> np.ndarray:
    """Each instance's position in `SPLITS`."""
    fraction = np.arange(instances.start, instances.stop, dtype=np.uint64) * np.uint64(_GOLDEN) / 2**64
    return np.digitize(fraction, (0.8, 0.9))


def kind_of(problem: object) -> str:
    if type(problem) not in _KINDS:
        raise TypeError(f"the generator must return a MaxLinks or a MinAge, got {type(problem).__name__}")
    return _KINDS[type(problem)]


def problem_columns(problem: Any) -> Row:
    """Everything that `problem_from` needs. The arrays are copies, since a generator may change its own."""
    kind, network = kind_of(problem), problem.network
    row = layout_columns(network, kind == MIN_AGE) | radio_columns(network)
    for name in _SETTINGS[kind]:
        row |= one_or_each(name, getattr(problem, name))
    if kind == MAX_LINKS and problem.required is not None:
        row["required_tx"], row["required_rx"] = problem.required_links.T
    return {name: one.copy() if isinstance(one, np.ndarray) else one for name, one in row.items() if one is not None}


def problem_from(kind: str, row: Row) -> Any:
    network = network_from(row)
    settings = {name: value for name in _SETTINGS[kind] if (value := either(row, name)) is not None}
    if network.links is None:
        settings |= {name: square(settings[name]) for name in ("sinr_db", "weights") if f"{name}_each" in row}
    if "required_tx" in row:
        settings["required"] = paired(row, "required_tx", "required_rx")
    return PROBLEMS[kind](network, **settings)


def label_columns(kind: str, instance: int, result: Result) -> Row:
    row: Row = {
        "instance": instance,
        "objective": result.objective,
        "bound": result.bound,
        "status": str(result.status),
    }
    solution: Any = result.solution
    if kind == MIN_AGE:
        row["probability"] = solution.probabilities
    else:
        links = np.empty((0, 2), np.int64) if solution is None else solution.links
        row["link_tx"], row["link_rx"] = links[:, 0], links[:, 1]
    return row


def label_from(kind: str, row: Row) -> Label:
    status, solution = Status(row["status"]), None
    if kind == MIN_AGE:
        solution = np.array(row["probability"])
    elif status != Status.INFEASIBLE:
        solution = np.column_stack([row["link_tx"], row["link_rx"]]).astype(np.int64)
    return Label(row["instance"], status, row.get("objective"), row.get("bound"), solution)


def require_storable(problem: Any, row: Row) -> None:
    """Refuse a problem that does not come back whole from its row, naming the part that would be lost."""
    rebuilt = dict(_parts("problem", problem_from(kind_of(problem), row)))
    for name, part in _parts("problem", problem):
        if name not in rebuilt or not alike(part, rebuilt[name], 1e-12):
            raise ValueError(
                f"{name} cannot be stored: it does not come back the same from the columns. Use no subclass of "
                "Network, and give random gains as a matrix, not as a channel that draws them"
            )


def alike(first: Any, second: Any, rtol: float) -> bool:
    """Whether two values or arrays are equal, numbers to within rounding."""
    one, other = np.asarray(first), np.asarray(second)
    if one.shape != other.shape:
        return False
    if one.dtype.kind in "biuf" and other.dtype.kind in "biuf":
        return bool((one == other).all() or np.allclose(one, other, rtol=rtol, atol=0))
    return one.tolist() == other.tolist()


def _parts(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Every value that went into a problem, found through its fields, so that a new field cannot be forgotten."""
    if isinstance(value, Network) or type(value) in _KINDS:
        yield name, type(value).__name__
        inner = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        if "required" in inner:
            inner["required"] = value.required_links
        if isinstance(paths := inner.get("paths"), Geometry) and type(paths.channel) not in CHANNELS:
            inner["paths"] = Measured(gain_matrix(value), 0, paths.xy)
    elif is_dataclass(value):
        inner = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        inner = value._asdict()
    else:
        yield name, value
        return
    for field_name, part in inner.items():
        yield from _parts(f"{name}.{field_name}", part)
