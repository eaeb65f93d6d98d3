"""Saving results as JSON or CSV."""

import csv
import io
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from d2dopt.atomic import write_whole
from d2dopt.formulations.min_frame.frame import Frame
from d2dopt.formulations.policy import Policy
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.result import Result, plain

SUFFIXES = (".json", ".csv")

Saveable = Result[Any] | Schedule | Policy | Frame

_SCHEDULE_COLUMNS = ("sender", "receiver", "sinr_db", "margin_db", "outage")


def save(result: Saveable, path: str | os.PathLike[str]) -> None:
    """Write every field to a ``.json`` file, or one row per link to a ``.csv`` file, by the devices' names.

    A frame's table has a row for each link in each slot, and one with no slot for each link that cannot be served.
    A name that a spreadsheet would run as a formula gets a leading apostrophe, which `read_site` takes off again.
    """
    path = Path(path)
    if not isinstance(result, (Result, Schedule, Policy, Frame)):
        raise TypeError(f"result must be a Result, Schedule, Policy or Frame, got {type(result).__name__}")
    if path.suffix.lower() not in SUFFIXES:
        raise ValueError(f"path must end in .json or .csv, got {str(path)!r}")
    if path.suffix.lower() == ".json":
        write_whole(path, (json.dumps(plain(result)) + "\n").encode())
    else:
        save_table(*link_table(result), path)


def save_table(headings: Iterable[str], rows: Iterable[Iterable[Any]], path: Path) -> None:
    """Write a CSV file in which text stays text."""
    text = io.StringIO()
    csv.writer(text).writerow(map(_as_text, headings))
    # Names are quoted too, or a spreadsheet that splits at semicolons could find a formula inside one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_as_text, row) for row in rows)
    # Excel needs a byte-order mark to show accents, and other programs do best without one.
    write_whole(path, text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig"))


def link_table(result: Saveable) -> tuple[tuple[str, ...], list[tuple[Any, ...]]]:
    """Headings, and a row for each link."""
    solution = result.solution if isinstance(result, Result) else result
    if solution is None:
        return _SCHEDULE_COLUMNS, []
    name = solution.problem.network.name
    if isinstance(solution, Frame):
        rows = [(slot, *row) for slot, schedule in enumerate(solution.slots) for row in link_table(schedule)[1]]
        rows += [(None, name(tx), name(rx), None, None, None) for tx, rx in solution.unserved.tolist()]
        return ("slot", *_SCHEDULE_COLUMNS), rows
    headings: tuple[str, ...]
    if isinstance(solution, Policy):
        headings, links = ("sender", "receiver", "probability", "age", "throughput"), solution.problem.links
        values = (solution.probabilities, solution.age, solution.throughput)
    else:
        headings, links, values = (
            _SCHEDULE_COLUMNS,
            solution.links,
            (solution.sinr_db, solution.margin_db, solution.outage),
        )
    numbers = np.column_stack(values).tolist()
    return headings, [(name(tx), name(rx), *row) for (tx, rx), row in zip(links.tolist(), numbers, strict=True)]


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
