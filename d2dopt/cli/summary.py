"""The readable account of a result."""

from collections.abc import Iterator
from typing import Any

import d2dopt as d2d

_ROWS = 25


def lines(site: "d2d.Site", result: Any) -> Iterator[str]:
    network = site.network
    yield from site.notes
    pairing = "any two may pair" if network.links is None else _counted(len(network.links), "link")
    users = len(network.cell.user_signal_w)
    yield f"network: {_counted(network.devices, 'device')}, {pairing}, {_counted(users, 'cellular user')}"
    yield f"status: {result.status} ({getattr(result, 'method', 'frame')}, {result.runtime:.3g} s)"
    if result.infeasibility:
        yield f"reason: {result.infeasibility.reason}"
        return
    bound = "no bound" if result.bound is None else f"bound {result.bound:.10g}, gap {result.gap:.2%}"
    yield f"objective: {result.objective:.10g} ({bound})"
    if isinstance(result, d2d.Frame):
        yield from _frame(result)
        return
    yield from (f"repaired: {repair}" for repair in result.repairs)
    yield from (_schedule if isinstance(result.solution, d2d.Schedule) else _policy)(result.solution)
    yield from _table(result)


def _schedule(schedule: "d2d.Schedule") -> Iterator[str]:
    problem = schedule.problem
    yield f"active links: {len(schedule):,} of the {len(problem.candidates):,} that work alone"
    if len(schedule):
        yield f"outage under Rayleigh fading: mean {schedule.outage.mean():.1%}, worst {schedule.outage.max():.1%}"
    if len(sinr_db := schedule.cellular_sinr_db):
        user = problem.network.cell.user_name(int(sinr_db.argmin()))
        yield f"lowest cellular SINR: {sinr_db.min():.1f} dB (user {user})"


def _policy(policy: "d2d.Policy") -> Iterator[str]:
    estimate = " (mean-field estimates)" if policy.problem.arrival_rate < 1 else ""
    yield f"mean age: {policy.mean_age:.5g} slots; mean throughput: {policy.mean_throughput:.4g} per slot{estimate}"


def _frame(frame: "d2d.Frame") -> Iterator[str]:
    yield from frame.summary()


def _table(result: Any) -> Iterator[str]:
    from d2dopt.files.save import link_table

    headings, rows = link_table(result)
    if rows:
        cells = [
            headings,
            *([cell if isinstance(cell, str) else f"{cell:.3f}" for cell in row] for row in rows[:_ROWS]),
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        yield ""
        yield from ("  ".join(map(str.rjust, row, widths)) for row in cells)
        yield from _rest(len(rows))


def _rest(count: int) -> Iterator[str]:
    if count > _ROWS:
        yield f"  and {count - _ROWS:,} more: --json or --out FILE gives them all"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
