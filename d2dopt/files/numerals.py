"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Iterable
from typing import Any

from d2dopt.files.sheets import text_of

_EMPTY = frozenset({"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "---")
_SPACED_GROUP = re.compile(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))")
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def readings(cell: Any, units: tuple[str, ...] = (), thousands: bool = True) -> dict[str, float]:
    """The cell's value under each decimal mark that it fits: none if it is no number, and NaN if it is empty.

    ``1,234`` has two values, unless the quantity never reaches the `thousands`.
    """
    text = text_of(cell).casefold().translate(_SIGNS)
    if text in _EMPTY:
        return {".": math.nan, ",": math.nan}
    for unit in units:
        text = text.removesuffix(unit).rstrip()
    text, values = _SPACED_GROUP.sub("", text.removeprefix("'")), {}
    for mark, other in (".,", ",."):
        digits = text.replace(other, "") if thousands and _GROUPED[mark].fullmatch(text) else text
        if other not in digits and "_" not in digits:
            try:
                values[mark] = float(digits.replace(",", "."))
            except ValueError:
                continue
    return values


def decimal_marks(cells: Iterable[Any], thousands: bool) -> set[str]:
    """The decimal marks that some of `cells` prove to be in use."""
    fits = (readings(cell, thousands=thousands) for cell in cells if isinstance(cell, str))
    return {mark for values in fits if len(values) == 1 for mark in values}
