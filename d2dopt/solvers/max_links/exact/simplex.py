"""The linear relaxation, by a dense dual simplex that holds only the rows that are tight or violated.

Nothing here is trusted: the bound is recomputed from the rows and the multipliers, and any multipliers of zero or more
give a valid one. Rounding in the tableau can weaken a bound but not falsify it.
"""

from typing import NamedTuple

import numpy as np

from d2dopt.compiled import inner_kernel, kernel
from d2dopt.solvers.max_links.exact.rows import Rows

FIXED = -1  # The label of a variable that is fixed at zero. Link j has label j, and row r's slack has -2 - r.
_SPARE_ROWS = 48
_FEASIBLE = 1e-7
_SMALLEST_PIVOT = 1e-6


class Tableau(NamedTuple):
    """Raising column c's variable by 1 lowers row r's by ``matrix[r, c]`` and changes the objective by `profit[c]`."""

    matrix: np.ndarray
    row_label: np.ndarray
    row_value: np.ndarray
    row_norm: np.ndarray
    column_label: np.ndarray
    column_value: np.ndarray
    profit: np.ndarray
    used: np.ndarray  # How many rows and columns are in use.


class Relaxation(NamedTuple):
    bound: float
    x: np.ndarray
    dual: np.ndarray  # One multiplier per row.
    profit: np.ndarray  # Each link's weight, less what the multipliers charge it.
    work: float


@kernel
def _blank_tableau(basics: int, columns: int) -> Tableau:
    """Room for `basics` links in the basis and a batch of violated rows. Rows that stay unused are never touched."""
    rows = basics + _SPARE_ROWS
    return Tableau(
        np.empty((rows, columns)),
        np.zeros(rows, np.int64),
        np.zeros(rows),
        np.zeros(rows),
        np.zeros(columns, np.int64),
        np.zeros(columns),
        np.zeros(columns),
        np.zeros(2, np.int64),
    )


@kernel
def first_tableau(weight: np.ndarray) -> Tableau:
    """Every link on. Weights are nudged apart, since ties make the simplex stall."""
    tableau = _blank_tableau(len(weight), len(weight))
    for link in range(len(weight)):
        tableau.column_label[link], tableau.column_value[link] = link, 1.0
        tableau.profit[link] = weight[link] * (1 + 2e-7 * (link * 0.6180339887 % 1))
    tableau.used[1] = len(weight)
    return tableau


@kernel
def relax(tableau: Tableau, rows: Rows, weight: np.ndarray, cutoff: float, most_work: float) -> Relaxation:
    """Pivot to the optimum, or until the bound is under `cutoff` or `most_work` is done."""
    x, dual, profit, work = np.zeros(len(weight)), np.zeros(len(rows.limit)), np.zeros(len(weight)), 0.0
    estimate = _dual_bound(tableau, rows, weight, dual, profit)
    while estimate >= cutoff and work < most_work:
        row = _most_infeasible(tableau)
        if row >= 0:
            change, cost = _pivot(tableau, row)
            estimate, work = estimate + change, work + cost
            continue
        _drop_slack_rows(tableau)
        _read_solution(tableau, x)
        added, cost = _add_violated(tableau, rows, x)
        work += cost
        if not added:
            break
    _drop_slack_rows(tableau)
    _read_solution(tableau, x)
    for row in range(len(dual)):
        rows.idle[row] += 1
    for label in tableau.column_label[: tableau.used[1]]:
        if label < FIXED:
            rows.idle[-2 - label] = min(rows.idle[-2 - label] - 1, 0)
    return Relaxation(_dual_bound(tableau, rows, weight, dual, profit), x, dual, profit, work)


@inner_kernel
def _dual_bound(tableau: Tableau, rows: Rows, weight: np.ndarray, dual: np.ndarray, profit: np.ndarray) -> float:
    """Fill `dual` and `profit`, and return the Lagrangian bound that they give."""
    bound = 0.0
    for link in range(len(weight)):
        profit[link] = weight[link]
    for row in range(len(dual)):
        dual[row] = 0.0
    for column in range(tableau.used[1]):
        row = -2 - tableau.column_label[column]
        if row >= 0 and tableau.profit[column] < 0:
            dual[row] = -tableau.profit[column]
            bound += dual[row] * rows.limit[row]
            for entry in range(rows.start[row], rows.start[row + 1]):
                profit[rows.link[entry]] -= dual[row] * rows.coefficient[entry]
    for link in range(len(weight)):
        bound += max(profit[link], 0.0)
    return bound


@inner_kernel
def _read_solution(tableau: Tableau, x: np.ndarray) -> None:
    for row in range(tableau.used[0]):
        if tableau.row_label[row] >= 0:
            x[tableau.row_label[row]] = min(max(tableau.row_value[row], 0.0), 1.0)
    for column in range(tableau.used[1]):
        if tableau.column_label[column] >= 0:
            x[tableau.column_label[column]] = tableau.column_value[column]


@inner_kernel
def _most_infeasible(tableau: Tableau) -> int:
    """The row to leave the basis, by steepest edge, or -1."""
    leaving, steepest = -1, 0.0
    for row in range(tableau.used[0]):
        value, label = tableau.row_value[row], tableau.row_label[row]
        excess = max(-value, value - 1 if label >= 0 else value if label == FIXED else 0.0)
        if excess > _FEASIBLE and excess * excess > steepest * tableau.row_norm[row]:
            leaving, steepest = row, excess * excess / tableau.row_norm[row]
    return leaving


@inner_kernel
def _pivot(tableau: Tableau, row: int) -> tuple[float, float]:
    """Move a row's variable to the bound that it breaks. Returns the objective's change and the work."""
    matrix, row_label, row_value, row_norm, column_label, column_value, profit, used = tableau
    line, columns = matrix[row], used[1]
    goal = 1.0 if row_value[row] > 1 and row_label[row] >= 0 else 0.0
    side = 1.0 if row_value[row] > goal else -1.0

    # Harris's ratio test: of the columns that are nearly first, take the largest pivot.
    longest, entering, largest = np.inf, -1, _SMALLEST_PIVOT
    for column in range(columns):
        size = side * line[column] * (1 - 2 * column_value[column])
        if size > _SMALLEST_PIVOT and abs(profit[column]) + 1e-11 < longest * size:
            longest = (abs(profit[column]) + 1e-11) / size
    for column in range(columns):
        size = side * line[column] * (1 - 2 * column_value[column])
        if size > largest and abs(profit[column]) <= longest * size:
            entering, largest = column, size
    if entering < 0:  # Only rounding leads here, as switching everything off is feasible.
        row_norm[row] = np.inf
        return 0.0, 1e-9 * columns

    scale, step = 1 / line[entering], (row_value[row] - goal) / line[entering]
    gain, touched = profit[entering], 4
    line[entering] = 1.0
    norm = 1.0
    for column in range(columns):
        line[column] *= scale
        norm += line[column] * line[column]
    profit[entering] = 0.0
    for column in range(columns):
        profit[column] -= gain * line[column]
    for other in range(used[0]):
        factor = matrix[other, entering]
        if other != row and abs(factor) > 1e-13:
            target, total = matrix[other], 1.0
            target[entering] = 0.0
            for column in range(columns):
                target[column] -= factor * line[column]
                total += target[column] * target[column]
            row_value[other] -= factor * step
            row_norm[other] = total
            touched += 1
    row_value[row], row_norm[row], column_value[entering] = column_value[entering] + step, norm, goal
    row_label[row], column_label[entering] = column_label[entering], row_label[row]
    if column_label[entering] == FIXED:
        used[1] = last = columns - 1
        column_label[entering], column_value[entering] = column_label[last], column_value[last]
        profit[entering] = profit[last]
        for other in range(used[0]):
            matrix[other, entering] = matrix[other, last]
    return gain * step, 1e-9 * (touched * (12 + 0.15 * columns) + 2 * columns + 3 * used[0])


@inner_kernel
def _drop_slack_rows(tableau: Tableau) -> None:
    for row in range(tableau.used[0] - 1, -1, -1):
        if tableau.row_label[row] < FIXED:
            tableau.used[0] = last = tableau.used[0] - 1
            tableau.row_label[row], tableau.row_value[row] = tableau.row_label[last], tableau.row_value[last]
            tableau.row_norm[row] = tableau.row_norm[last]
            for column in range(tableau.used[1]):
                tableau.matrix[row, column] = tableau.matrix[last, column]


@kernel
def _add_violated(tableau: Tableau, rows: Rows, x: np.ndarray) -> tuple[int, float]:
    """Write the rows that `x` breaks in terms of the columns, while there is room. Returns how many, and the work."""
    matrix, row_label, row_value, row_norm, column_label, _, _, used = tableau
    columns, added, work = used[1], 0, 0.7 * len(rows.link)
    place, tight = np.zeros(len(x), np.int64), np.zeros(len(rows.limit), np.bool_)
    for row in range(used[0]):
        if row_label[row] >= 0:
            place[row_label[row]] = row
    for column in range(columns):
        if column_label[column] >= 0:
            place[column_label[column]] = -1 - column
        else:
            tight[-2 - column_label[column]] = True
    for row in range(len(rows.limit) - 1, -1, -1):
        slack = rows.limit[row]
        for entry in range(rows.start[row], rows.start[row + 1]):
            slack -= rows.coefficient[entry] * x[rows.link[entry]]
        if slack >= -10 * _FEASIBLE or tight[row] or used[0] == len(matrix):
            continue
        line, norm = matrix[used[0]], 1.0
        for column in range(columns):
            line[column] = 0.0
        for entry in range(rows.start[row], rows.start[row + 1]):
            where, coefficient = place[rows.link[entry]], rows.coefficient[entry]
            if where < 0:
                line[-1 - where] += coefficient
            else:
                source = matrix[where]
                for column in range(columns):
                    line[column] -= coefficient * source[column]
                work += 10 + 0.15 * columns
        for column in range(columns):
            norm += line[column] * line[column]
        row_label[used[0]], row_value[used[0]], row_norm[used[0]] = -2 - row, slack, norm
        used[0] += 1
        added += 1
    return added, 1e-9 * work


@kernel
def narrow_tableau(tableau: Tableau, new_link: np.ndarray, on: np.ndarray, new_row: np.ndarray, links: int) -> Tableau:
    """The same basis after renumbering. A link whose new number is negative is fixed: at 1 if `on`, else at 0."""
    source, columns = np.zeros(tableau.used[1], np.int64), 0
    for column in range(tableau.used[1]):
        label = tableau.column_label[column]
        if label < 0 or new_link[label] >= 0:
            source[columns] = column
            columns += 1
    fixed = 0
    for label in tableau.row_label[: tableau.used[0]]:
        fixed += label < 0 or new_link[label] < 0
    result, value = _blank_tableau(links + fixed, columns), tableau.row_value.copy()
    for column in range(tableau.used[1]):
        label = tableau.column_label[column]
        if label >= 0 and new_link[label] < 0 and on[label] != tableau.column_value[column]:
            for row in range(tableau.used[0]):
                value[row] -= tableau.matrix[row, column] * (on[label] - tableau.column_value[column])
    for column in range(columns):
        label = tableau.column_label[source[column]]
        result.column_label[column] = new_link[label] if label >= 0 else -2 - new_row[-2 - label]
        result.column_value[column] = tableau.column_value[source[column]]
        result.profit[column] = tableau.profit[source[column]]
    kept = 0
    for row in range(tableau.used[0]):
        label, norm = tableau.row_label[row], 1.0
        for column in range(columns):
            entry = tableau.matrix[row, source[column]]
            result.matrix[kept, column] = entry
            norm += entry * entry
        result.row_label[kept] = new_link[label] if label >= 0 else FIXED
        result.row_value[kept] = value[row] - (label >= 0 and on[label])
        result.row_norm[kept] = norm
        kept += norm > 1 + 1e-12 or result.row_label[kept] != FIXED
    result.used[0], result.used[1] = kept, columns
    return result
