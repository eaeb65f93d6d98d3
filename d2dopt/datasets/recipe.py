"""A recipe: all that decides the rows of a dataset. Workers call it to make them."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import d2dopt
from d2dopt.datasets.columns import COLUMNS
from d2dopt.datasets.network_rows import Row
from d2dopt.datasets.rows import SPLITS, alike, label_columns, split_numbers
from d2dopt.datasets.sources import Custom, Scenario, identity
from d2dopt.solvers.solve import Method, solve

_LABEL_COLUMNS = {"instance", "objective", "bound", "status", "split"}
_SOLUTION_COLUMNS = ("link_tx", "link_rx", "probability")


class Batch(NamedTuple):
    """Consecutive rows, column by column, which is far cheaper to send than row by row.

    A column of scalars is a list. A column of lists is its rows' lengths, -1 for a null, and their entries end to end.
    """

    instances: range
    columns: dict[str, Any]
    seconds: float

    @property
    def nbytes(self) -> int:
        return sum(one[1].nbytes if isinstance(one, tuple) else 8 * len(one) for one in self.columns.values())


def rng_for(seed: int, instance: int) -> np.random.Generator:
    """A stream of its own for each instance, so that rows can be made in any order and in any place."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(instance,))))


@dataclass(frozen=True)
class Recipe:
    source: Scenario | Custom
    seed: int
    method: Method
    work_limit: float
    tol: float | None
    library_version: str = d2dopt.__version__

    def __call__(self, instances: range) -> Batch:
        if self.library_version != d2dopt.__version__:
            raise ValueError(f"a worker has d2dopt {d2dopt.__version__}, but this run needs {self.library_version}")
        began = time.perf_counter()
        rows = [self.row(instance, check=instance == instances[0]) for instance in instances]
        columns = {name: _gathered(name, [row.get(name) for row in rows]) for name in set().union(*rows)}
        columns["split"] = [SPLITS[number] for number in split_numbers(instances).tolist()]
        return Batch(instances, columns, time.perf_counter() - began)

    def row(self, instance: int, *, check: bool = False, labelled: bool = True) -> Row:
        """One row. `check` rebuilds the problem from it, to be sure that nothing is lost."""
        try:
            problem, row = self.source.make(rng_for(self.seed, instance), instance, check)
            if labelled:
                result = solve(problem, self.method, work_limit=self.work_limit, tol=self.tol)
                row |= label_columns(self.source.kind, instance, result)
        except Exception as error:
            error.add_note(f"This happened at instance {instance}.")
            raise
        return row

    def columns(self) -> list[str]:
        names = self.source.columns() | _LABEL_COLUMNS
        names |= {name for name in _SOLUTION_COLUMNS if COLUMNS[name].only == self.source.kind}
        return [name for name in COLUMNS if name in names]

    def describe(self) -> dict[str, Any]:
        return {
            "problem": self.source.kind,
            "seed": self.seed,
            **self.source.describe(),
            "method": identity(self.method) if callable(self.method) else self.method,
            "work_limit": self.work_limit,
            "tol": self.tol,
        }


def first_difference(made: Row, stored: Row) -> str | None:
    """The first column that differs by more than another processor's rounding. Labels count if `made` has one."""
    unmade = {"split"} if "status" in made else {*_LABEL_COLUMNS, *_SOLUTION_COLUMNS}
    names = [name for name in made | stored if name not in unmade]
    # Near its optimum the age is flat, so rounding moves the probabilities much further than the objective.
    differing = (n for n in names if not alike(made.get(n), stored.get(n), 1e-4 if n == "probability" else 1e-9))
    return next(differing, None)


def _gathered(name: str, values: list[Any]) -> Any:
    column = COLUMNS[name]
    if not column.is_list:
        return values
    lengths = np.array([-1 if value is None else len(value) for value in values])
    present = [value for value in values if value is not None]
    if column.dtype == "string":
        return lengths, np.array([text for value in present for text in value], dtype=object)
    return lengths, np.concatenate(present).astype(column.dtype, copy=False)
