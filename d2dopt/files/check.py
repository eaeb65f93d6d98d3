"""Testing a saved schedule or frame against a new survey."""

import csv
import json
import math
import os
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from d2dopt import checks
from d2dopt.files.site import Site
from d2dopt.files.table import device_name
from d2dopt.formulations.max_links.problem import MaxLinks
from d2dopt.formulations.min_frame.transmissions import Transmissions, heard_of
from d2dopt.radio.network import Network
from d2dopt.solvers.result import plain

_ROUNDING_DB, _SHOWN = 1e-9, 50
_PER_LINK = ("radio_channel", "offset", "power_dbm", "sinr_db", "margin_db", "ack_sinr_db")


class Row(NamedTuple):
    """One saved transmission. `channel` is a label, or with hopping an offset."""

    slot: int
    sender: str
    receiver: str
    channel: str | None
    power_dbm: float
    threshold_db: float


class Saved(NamedTuple):
    rows: list[Row]
    hops_over: list[str]
    two_way: bool
    unserved: int


class Failure(NamedTuple):
    """`what` is ``data``, ``acknowledgement``, a cellular user, or the device that the survey lacks."""

    slot: int
    sender: str
    receiver: str
    radio_channel: int | str | None
    what: str
    sinr_db: float
    short_db: float

    def __str__(self) -> str:
        where = f"slot {self.slot}" + ("" if self.radio_channel is None else f", channel {self.radio_channel}")
        level = (
            f": {self.sinr_db:.1f} dB, which is {self.short_db:.3g} dB short"
            if self.short_db < math.inf
            else ": no signal"
        )
        return f"{where}: {self.sender} -> {self.receiver}, {self.what}{level}"

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


@dataclass(frozen=True)
class Audit:
    """What `check` found. It prints as a report.

    Attributes
    ----------
    failures : tuple of Failure
        The worst first. Each has ``slot``, ``sender``, ``receiver``, ``radio_channel``, ``what`` fails, its
        ``sinr_db``, and ``short_db``, by how many dB it misses. With hopping, it is on its worst channel.
    transmissions : int
        How many were checked.
    least_margin_db : float
        By how many dB the worst SINR is over what it needs. It is negative if anything fails.
    unserved : int
        The links or flows that the frame left out when it was saved. They are not failures.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> print(d2d.Audit(failures=(), transmissions=3, least_margin_db=4.5, unserved=0))
    all 3 transmissions hold, with a least margin of 4.5 dB
    """

    failures: tuple[Failure, ...]
    transmissions: int
    least_margin_db: float
    unserved: int

    @property
    def passed(self) -> bool:
        """Whether nothing fails."""
        return not self.failures

    def to_dict(self) -> dict[str, Any]:
        """`unserved`, `passed` and the other attributes as plain values, ready for JSON."""
        names = ("unserved", "passed", "transmissions", "least_margin_db", "failures")
        return {name: plain(getattr(self, name)) for name in names}

    def __str__(self) -> str:
        lines = [f"warning: the frame was saved with {self.unserved:,} unserved"] * bool(self.unserved)
        if self.passed:
            lines.append(
                f"all {self.transmissions:,} transmissions hold, with a least margin of {self.least_margin_db:.1f} dB"
            )
        else:
            lines.append(f"{len({one[:3] for one in self.failures}):,} of {self.transmissions:,} transmissions fail")
        lines += [f"  {one}" for one in self.failures[:_SHOWN]]
        return "\n".join(lines + [f"  and {len(self.failures) - _SHOWN:,} more"] * (len(self.failures) > _SHOWN))


def check(
    path: str | os.PathLike[str],
    network: Network | Site,
    *,
    sinr_db: float | None = None,
    cellular_sinr_db: ArrayLike = 10.0,
    margin_db: float = 0.0,
    two_way: bool = False,
) -> Audit:
    """Recompute every SINR of a saved schedule or frame on new gains, and list what now fails and by how much.

    Devices and channels are matched by name. The file gives the slots, the channels or offsets, any powers, each link's
    threshold, and whether acknowledgements count. A frame that hops is tested on every channel of its list.

    Parameters
    ----------
    path : str or path
        A ``.json`` or ``.csv`` file from `save`, by link or by device.
    network : Network or Site
        The new gains, as from `read_site`, on all the radio channels that the file uses.
    sinr_db : float, optional
        The SINR that every link needs, in dB, in place of the saved thresholds.
    cellular_sinr_db : float or array of shape (cellular users,), default 10
        The SINR that each cellular link must keep, in dB.
    margin_db : float, default 0
        Added to every threshold. The margin that the schedule was solved with is not: it was there to be used up.
    two_way : bool, default False
        Whether to test the acknowledgements even if the schedule was solved without them.

    Returns
    -------
    Audit
        The failures, the worst first. A link or a device that the network lacks is one of them.

    Raises
    ------
    ValueError
        If the file holds no schedule or frame, or the network lacks a channel that it uses.
    OSError
        If the file cannot be read.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> radio = {"power_dbm": 0, "noise_dbm": -100, "names": "acbd"}
    >>> before, after = (d2d.Network.from_link_gains([[1, leak], [0, 1]], **radio) for leak in (0, 0.2))
    >>> d2d.save(d2d.solve(d2d.MaxLinks(before, sinr_db=10)), "schedule.json")
    >>> print(d2d.check("schedule.json", after))
    1 of 2 transmissions fail
      slot 0: a -> b, data: 7.0 dB, which is 3.01 dB short
    """
    saved, network = read_saved(Path(path)), network.network if isinstance(network, Site) else network
    problem = MaxLinks(network, 0, cellular_sinr_db, margin_db=margin_db, two_way=two_way or saved.two_way)
    rows, number = saved.rows, {network.name(device): device for device in range(network.devices)}
    if sinr_db is not None:
        rows = [row._replace(threshold_db=checks.number("sinr_db", sinr_db)) for row in rows]
    if not all(math.isfinite(row.threshold_db) for row in rows):
        raise ValueError(f"{path} does not tell every link's threshold: pass sinr_db=")
    lacking = [(row, end) for row in rows for end in (row.sender, row.receiver) if end not in number]
    failures = {
        (*row[:3], end): Failure(*row[:3], None, f"{end} is not in the survey", -math.inf, math.inf)
        for row, end in lacking
    }
    rows = [row for row in rows if row.sender in number and row.receiver in number]
    ends = np.array([(number[row.sender], number[row.receiver]) for row in rows], np.int64).reshape(-1, 2)
    for row in compress(rows, ~problem.allows(ends)):  # A survey assumes a level for it, but never heard it.
        failures[*row[:3], "data"] = Failure(row.slot, row.sender, row.receiver, None, "data", -math.inf, math.inf)
    channels, sent = _transmissions(problem, saved, rows, ends)
    needed_db, least_db = np.array([row.threshold_db for row in rows])[sent.flow], -math.inf if failures else math.inf
    for heard in heard_of(channels, sent, bool(saved.hops_over), np.ones(1)):
        cellular, half = heard.problem.network.cellular, "acknowledgement" if heard.back else "data"
        names = [
            half,
            *(f"cellular user {cellular.user_name(user)} beside the {half}" for user in range(cellular.users)),
        ]
        with np.errstate(divide="ignore"):
            level_db = 10 * np.log10(np.column_stack([heard.sinr, heard.cellular_sinr]))
        users_db = np.tile(10 * np.log10(heard.problem.cellular_threshold), (len(heard.rows), 1))
        short_db = np.column_stack([needed_db[heard.rows], users_db]) + margin_db - level_db
        least_db, label = min(least_db, -short_db.max()), heard.problem.network.radio_channels[0]
        for at, which in np.argwhere(short_db > _ROUNDING_DB).tolist():
            slot, sender, receiver, channel, *_ = rows[int(sent.flow[heard.rows[at]])]
            key, levels = (slot, sender, receiver, names[which]), (level_db.item(at, which), short_db.item(at, which))
            found = Failure(slot, sender, receiver, channel and label, names[which], *levels)
            failures[key] = max(failures.get(key, found), found, key=lambda one: one.short_db)
    worst_first = sorted(failures.values(), key=lambda one: (-one.short_db, one[:3]))
    return Audit(tuple(worst_first), len(saved.rows), float(least_db), saved.unserved)


def _transmissions(
    problem: MaxLinks, saved: Saved, rows: list[Row], links: np.ndarray
) -> tuple[list[MaxLinks], Transmissions]:
    """The channels in use, and the rows as arrays. Their `flow` is the position in `rows`."""
    network, used = problem.network, saved.hops_over or sorted({row.channel for row in rows if row.channel})
    labels = {str(label): label for label in network.radio_channels}
    if lacking := [channel for channel in used if channel not in labels]:
        raise ValueError(f"the schedule uses channel {lacking[0]}, and the network has only {', '.join(labels)}")
    if rows and not used:
        network.require_one_channel("a schedule without channels")
    lanes = [int(row.channel or 0) if saved.hops_over or not row.channel else used.index(row.channel) for row in rows]
    share = 10 ** (np.array([row.power_dbm for row in rows]) / 10 - 3) / network.power_w[links[:, 0]]
    slots = np.array([row.slot for row in rows], np.int64)
    sent = Transmissions(slots, links, np.array(lanes, np.int64), np.arange(len(rows)), np.nan_to_num(share, nan=1))
    return [problem.on_channel(labels[channel]) for channel in used] or [problem], sent.in_order()


def read_saved(path: Path) -> Saved:
    """What `save` wrote, in any of its forms."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            records, unserved = (
                _from_json(json.load(file)) if path.suffix.lower() == ".json" else _from_csv(csv.DictReader(file))
            )
        rows, first = list(map(_row, records)), records[0] if records else {}
        hops_over = list(map(str, json.loads(first.get("hops_over", "[]"))))
    except (LookupError, TypeError, ValueError, AttributeError, csv.Error) as error:
        raise ValueError(f"{path} is not a schedule or a frame as `save` writes them ({error!r})") from None
    busy = set()
    for use in ((row.slot, device) for row in rows for device in (row.sender, row.receiver)):
        if use in busy:
            raise ValueError(f"{path} has {use[1]} in two transmissions of slot {use[0]}, and a device has one radio")
        busy.add(use)
    return Saved(rows, hops_over, "ack_sinr_db" in first, unserved)


def _from_json(saved: dict[str, Any]) -> tuple[list[dict[str, Any]], int]:
    solution, records = saved.get("solution", saved) or {"slots": []}, []
    for number, slot in enumerate(solution.get("slots", [solution])):
        for at, (sender, receiver) in enumerate(slot["names"]):
            record = {name: slot[name][at] for name in _PER_LINK if name in slot}
            hops_over = json.dumps(solution.get("hops_over", []))
            records.append(record | {"slot": number, "sender": sender, "receiver": receiver, "hops_over": hops_over})
    return records, len(solution.get("unserved", ()))


def _from_csv(table: "csv.DictReader[str]") -> tuple[list[dict[str, Any]], int]:
    if "sinr_db" not in (table.fieldnames or ()):
        raise KeyError("sinr_db")
    records = [record for record in table if record.get("action") != "receive"]
    for record in records:
        for end, by_device in (("sender", "device"), ("receiver", "neighbour")):
            record[end] = device_name(record[end if end in record else by_device])
    served = [record for record in records if record.get("slot") != ""]
    return served, len(records) - len(served)


def _row(record: dict[str, Any]) -> Row:
    power, sinr, margin = (
        math.nan if record.get(name) in (None, "") else float(record[name]) for name in _PER_LINK[2:5]
    )
    channel = str(int(record["offset"])) if "offset" in record else record.get("radio_channel")
    ends = record["sender"], record["receiver"]
    return Row(
        int(record.get("slot", 0)), *ends, None if channel is None else device_name(channel), power, sinr - margin
    )
