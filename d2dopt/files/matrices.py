"""What the numbers of a square matrix mean, whichever kind of file they came from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from d2dopt.files.survey import Survey, from_decibels, is_reading, looks_like_rssi

_Test = Callable[[np.ndarray], np.ndarray | np.bool_ | bool]


class Matrix(NamedTuple):
    label: str
    names: list[str] | None
    values: np.ndarray  # NaN where a cell is empty.
    cell_name: Callable[[int, int], str]  # What errors call the cell at a row and column.


class Quantity(NamedTuple):
    meaning: str
    plausible: _Test  # Of all the finite values other than 0, taken together.
    valid: _Test  # Of each value. In decibels, exactly 0 is a marker for "not heard".
    linear: Callable[[np.ndarray], np.ndarray]


def _mostly(flags: np.ndarray) -> bool:
    return bool(2 * np.count_nonzero(flags) > flags.size)


QUANTITIES = {
    "gain": Quantity(
        "linear power gains",
        lambda v: not _mostly(v < 0) and not ((v >= 30) & (v <= 300)).all(),
        lambda v: (v >= 0) & (v < np.inf),
        np.asarray,
    ),
    "gain_db": Quantity(
        "gains in dB",
        lambda v: (abs(v) > 1).any() and not _mostly(v > 30),
        lambda v: (v != 0) & (v <= 300),
        from_decibels,
    ),
    "loss_db": Quantity(
        "path losses in dB", lambda v: ((v > 1) & (v < 300)).any(), lambda v: v > 0, lambda v: from_decibels(-v)
    ),
    "rssi_dbm": Quantity("received powers in dBm", looks_like_rssi, is_reading, from_decibels),
    "amplitude": Quantity(
        "channel amplitudes, real or complex",
        lambda v: not _mostly(abs(v) > 5),
        lambda v: abs(v) < 1e150,
        lambda v: abs(v) ** 2,
    ),
}


def as_survey(matrix: Matrix, holds: str | None, assumed: str, rows: str | None, between: str | None) -> Survey:
    """The matrix in linear units, as ``[receiver, transmitter]``. Its values are overwritten."""
    label, names, values, cell_name = matrix
    # Between links the diagonal holds their own signals. Between devices it means nothing.
    has_diagonal = (np.isfinite(values.diagonal()) & (values.diagonal() != 0)).any()
    if between != "links":
        np.fill_diagonal(values, np.nan)
    quantity = QUANTITIES[holds or assumed]
    of_devices = between == "devices" or not has_diagonal
    sample = values[:: 1 + len(values) // 500]
    _require_plausible(label, sample[np.isfinite(sample) & (sample != 0)], holds, assumed, of_devices)
    values = values if holds == "amplitude" else values.real
    if not (valid := quantity.valid(values) | np.isnan(values)).all() and (between != "links" or has_diagonal):
        row, column = divmod(int(valid.argmin()), len(values))
        raise ValueError(
            f"{label}, {cell_name(row, column)}: {values[row, column]:g} cannot be one of the {quantity.meaning}; "
            "where nothing was heard, leave the cell empty or NaN"
        )
    if rows is None and not np.array_equal(values, values.T, equal_nan=True):
        raise ValueError(f"{label} is not symmetric, so say what its rows are: rows='receivers' or rows='transmitters'")
    if between is None and has_diagonal:
        raise ValueError(f"say what the rows and columns of {label} stand for: between='devices' or between='links'")
    if between == "links" and (not has_diagonal or np.isnan(values.diagonal()).any()):
        raise ValueError(f"{label} lacks the links' own signals on its diagonal: fill it, or pass between='devices'")
    gain = quantity.linear(values)
    sent_dbm = np.full(len(gain), np.nan) if (holds or assumed) == "rssi_dbm" else None
    return Survey(label, names, gain.T if rows == "transmitters" else gain, sent_dbm)


def _require_plausible(label: str, values: np.ndarray, holds: str | None, assumed: str, of_devices: bool) -> None:
    is_real = not (np.iscomplexobj(values) and values.imag.any())

    def fits(name: str) -> bool:
        return bool(QUANTITIES[name].plausible(values.real)) if is_real else name == "amplitude"

    # Large gains are taken on the user's word only. No path between devices keeps half the power, as delivery ratios
    # would have it. Between links, fading about a mean of 1 stays under 5, and losses in dB do not.
    is_large = (
        not holds and assumed == "gain" and ((values.real > 0.5).any() if of_devices else _mostly(values.real > 5))
    )
    if len(values) and (is_large or not fits(holds or assumed)):
        found = f"values from {values.real.min():.4g} to {values.real.max():.4g}" if is_real else "complex numbers"
        options = [f"holds={name!r} for {quantity.meaning}" for name, quantity in QUANTITIES.items() if fits(name)]
        raise ValueError(
            f"{label} has {found}, which is not usual for {QUANTITIES[holds or assumed].meaning}. Say what it holds: "
            f"{'; '.join(options)}. Delivery ratios and distances cannot be used, as they do not give the interference"
        )
