"""A radio survey: the power at which each device hears each other."""

import re
from typing import NamedTuple

import numpy as np

from d2dopt.files.stations import sender_powers
from d2dopt.files.table import Table

MAX_SURVEY_DEVICES = 10_000
RULES = ("mean", "mean_mw", "median", "min", "max")

# Past these, a reading is a marker for "not heard" or has lost its minus sign. So is exactly 0.
LOWEST_DBM, HIGHEST_DBM = -300, 30
NO_READING = "is not a reading in dBm; leave the cell empty where nothing was heard"


class Survey(NamedTuple):
    label: str
    names: list[str]
    rssi_dbm: np.ndarray  # [receiver, transmitter], and NaN where there is no reading.
    power_dbm: np.ndarray  # What each device sent at, or NaN.


def read_readings(table: Table, radio_channel: object, combine: str) -> Survey:
    """From rows of sender, receiver and RSSI."""
    if combine not in RULES:
        raise ValueError(f"combine must be one of {', '.join(RULES)}, got {combine!r}")
    ends = [table.names(end) for end in ("tx", "rx")]
    names = sorted({name for words, _ in ends for name in words}, key=_natural)
    check_size(table.label, len(names))
    numbers = {name: number for number, name in enumerate(names)}
    senders, receivers = (np.array([numbers[word] for word in words])[codes] for words, codes in ends)
    wanted = _on_channel(table, radio_channel) & (senders != receivers)
    table, senders, receivers = table.take(wanted), senders[wanted], receivers[wanted]

    dbm = table.numbers("rssi", -np.inf, np.inf)
    table.require("rssi", is_reading(dbm), NO_READING)
    heard = ~np.isnan(dbm)
    rssi = np.full((len(names), len(names)), np.nan)
    if not heard.any():
        raise ValueError(f"{table.label} has no reading between two devices")
    pairs, combined = _combined((receivers * len(names) + senders)[heard], dbm[heard], combine)
    rssi.flat[pairs] = combined
    return Survey(table.label, names, rssi, sender_powers(table, senders, np.full(len(names), np.nan)))


def is_reading(dbm: np.ndarray) -> np.ndarray:
    return np.isnan(dbm) | ((dbm >= LOWEST_DBM) & (dbm <= HIGHEST_DBM) & (dbm != 0))


def check_size(label: str, devices: int) -> None:
    if devices > MAX_SURVEY_DEVICES:
        raise ValueError(f"{label} has {devices:,} devices, and measured gains may have {MAX_SURVEY_DEVICES:,} at most")


def _on_channel(table: Table, radio_channel: object) -> np.ndarray:
    if "radio_channel" not in table:
        if radio_channel is not None:
            raise ValueError(f"{table.label} has no channel column: leave out radio_channel={radio_channel}")
        return np.ones(len(table), bool)
    words, codes = table.words("radio_channel")
    channels = [_channel_key(word) for word in words]
    listed = sorted(set(channels), key=_natural)
    if radio_channel is None and len(listed) == 1:
        return np.ones(len(table), bool)
    if radio_channel is None or _channel_key(str(radio_channel)) not in listed:
        shown = ", ".join(channel or "(empty)" for channel in listed[:40])
        raise ValueError(
            f"{table.label}, column {table.columns['radio_channel'].heading!r}: the readings are on the channels "
            f"{shown}; choose one, as in radio_channel={listed[-1]}"
        )
    return (np.array(channels) == _channel_key(str(radio_channel)))[codes]


def _channel_key(text: str) -> str:
    """The same for 11, 11.0 and 11,0."""
    try:
        return f"{float(text.replace(',', '.')):.15g}"
    except ValueError:
        return text


def _combined(pairs: np.ndarray, dbm: np.ndarray, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct pair, and one value for its readings. Sorting makes that independent of the order of the rows."""
    order = np.lexsort((dbm, pairs))
    pairs, dbm = pairs[order], dbm[order]
    first = np.flatnonzero(np.diff(pairs, prepend=-1))
    count = np.diff(first, append=len(pairs))
    rules = {
        "mean": lambda: np.add.reduceat(dbm, first) / count,
        "mean_mw": lambda: 10 * np.log10(np.add.reduceat(10 ** (dbm / 10), first) / count),
        "median": lambda: (dbm[first + (count - 1) // 2] + dbm[first + count // 2]) / 2,
        "min": lambda: dbm[first],
        "max": lambda: dbm[first + count - 1],
    }
    return pairs[first], rules[rule]()


def _natural(name: str) -> tuple[list[str], str]:
    """A key that sorts node9 before node10, so that devices named 0, 1, 2, ... keep those numbers."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
