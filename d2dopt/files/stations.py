"""What tables say about each station: a device, a base station or a cellular user."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from d2dopt.files.positions import read_positions
from d2dopt.files.table import FileTable, check_spellings


class Role(IntEnum):
    DEVICE = 0
    SENDER = 1
    RECEIVER = 2
    BASE_STATION = 3
    CELLULAR_USER = 4


_ROLES = {
    word: role
    for role, words in {
        Role.DEVICE: " device d2d due node both",
        Role.SENDER: "sender transmitter tx source",
        Role.RECEIVER: "receiver rx sink destination",
        Role.BASE_STATION: "basestation base bs enb enodeb gnb",
        Role.CELLULAR_USER: "cellularuser cellular cue cu",
    }.items()
    for word in words.split(" ")
}


@dataclass(frozen=True, eq=False)
class Stations:
    """One entry per station. A value that no table gives is NaN."""

    label: str
    names: list[str] | None
    role: np.ndarray
    power_dbm: np.ndarray
    noise_dbm: np.ndarray
    xy: np.ndarray | None = None
    height_m: np.ndarray | None = None

    @classmethod
    def bare(cls, label: str, names: list[str] | None, count: int) -> "Stations":
        return cls(label, names, np.zeros(count, int), np.full(count, np.nan), np.full(count, np.nan))

    def name(self, station: int) -> str:
        return str(station) if self.names is None else self.names[station]

    @property
    def all_names(self) -> list[str]:
        return [self.name(station) for station in range(len(self.role))]

    @property
    def sends(self) -> np.ndarray:
        return (self.role == Role.DEVICE) | (self.role == Role.SENDER)

    @property
    def receives(self) -> np.ndarray:
        return (self.role == Role.DEVICE) | (self.role == Role.RECEIVER)


def read_stations(table: FileTable, least_height_m: float) -> Stations:
    """From a table with one row per station."""
    names, role = None, np.zeros(len(table), int)
    if "name" in table:
        names, codes = table.names("name")
        table.require("name", is_first(codes), "is the name of an earlier row too; columns={'name': None} numbers rows")
    if "role" in table:
        complaint = (
            "is not device, sender, receiver, base station or cellular user; columns={'role': None} ignores roles"
        )
        role = table.choices("role", _ROLES, complaint)
    height = table.numbers("height", least_height_m, 1e5) if "height" in table else None
    return Stations(
        table.label, names, role, _level(table, "power"), _level(table, "noise"), read_positions(table), height
    )


def read_link_ends(table: FileTable, least_height_m: float) -> tuple[Stations, np.ndarray]:
    """From a table with the coordinates of both ends of a link in each row: the stations, and the links.

    Ends with one name are one device. Without names, link ``i`` is devices ``i`` and ``N + i``.
    """
    pairs, unknown = len(table), np.full(len(table), np.nan)
    names, station = None, np.arange(2 * pairs)
    if "tx" in table and "rx" in table:
        ends = [words[code] for words, codes in map(table.names, ("tx", "rx")) for code in codes.tolist()]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(ends))}
        check_spellings(table.label, numbers, "give them names that differ more")
        names, station = list(numbers), np.array([numbers[name] for name in ends])
    elif "link" in table:
        words, codes = table.names("link")
        table.require("link", is_first(codes), "is the name of an earlier row too")
        names = [f"{word} {end}" for end in ("tx", "rx") for word in words]

    def per_station(values: np.ndarray, what: str) -> np.ndarray:
        merged, agree = merge(station, values, np.full(station.max() + 1, np.nan))
        for end, rows in zip(("tx", "rx"), np.split(agree, 2), strict=True):
            table.require(end, rows, f"has another {what} in another row")
        return merged

    height = None
    if any(name in table for name in ("tx_height", "rx_height", "height")):
        ends_height = np.concatenate([table.numbers(f"{end}_height", least_height_m, 1e5) for end in ("tx", "rx")])
        both = np.tile(table.numbers("height", least_height_m, 1e5), 2)
        height = per_station(np.where(np.isnan(ends_height), both, ends_height), "height")
    xy = np.column_stack(
        [per_station(axis, "position") for axis in np.asarray(read_positions(table, ("tx_", "rx_"))).T]
    )
    noise = per_station(np.concatenate([unknown, _level(table, "noise")]), "noise")
    stations = Stations(table.label, names, np.zeros(len(xy), int), np.full(len(xy), np.nan), noise, xy, height)
    return stations, station.reshape(2, pairs).T


def sender_powers(table: FileTable, senders: np.ndarray, known_dbm: np.ndarray) -> np.ndarray:
    """`known_dbm`, with the powers that a table of links or readings gives to each row's sender."""
    merged, agree = merge(senders, _level(table, "power"), known_dbm)
    table.require("power", agree, "differs from a power given elsewhere for the same sender")
    return merged


def merge(owner: np.ndarray, values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`known`, with each gap filled by the first of its owner's `values`; and whether each value agrees with that."""
    merged, stated = known.copy(), ~np.isnan(values)
    rows = np.flatnonzero(stated & np.isnan(known[owner]))
    rows = rows[is_first(owner[rows])]
    merged[owner[rows]] = values[rows]
    return merged, ~stated | (merged[owner] == values)


def is_first(keys: np.ndarray) -> np.ndarray:
    """Whether each key has not come before."""
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def _level(table: FileTable, name: str) -> np.ndarray:
    return table.numbers(name, -np.inf if name == "noise" else -300, 300)
