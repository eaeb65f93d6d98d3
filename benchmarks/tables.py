"""Printing figures as the Markdown tables of docs/benchmarks."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

Rows = Iterator[tuple[object, ...]]  # The headings first.


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as it is measured."""
    for number, row in enumerate(rows):
        print("|", " | ".join(map(str, row)), "|" if number else "|\n|" + "---|" * len(row), flush=True)
    print()


def print_chosen(tables: Mapping[str, Callable[[], Rows]]) -> None:
    """The tables named on the command line, or all."""
    if unknown := set(sys.argv[1:]) - set(tables):
        sys.exit(f"there is no table {', '.join(sorted(unknown))}; the tables are {', '.join(tables)}")
    for name in sys.argv[1:] or tables:
        print(f"## {name}\n")
        print_table(tables[name]())
