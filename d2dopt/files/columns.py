"""The columns that tables may have, and the headings that people give them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple


class Column(NamedTuple):
    """`headings` are in lower case without punctuation. Those after a ``|`` count only if none before it is there."""

    headings: str
    units: str = ""  # What may follow a heading. The first is the column's unit.


class Layout(NamedTuple):
    """A kind of table, which is recognised by having every column of one of its `keys`."""

    name: str
    keys: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...]


_METRES, _DEGREES = "m metres meters", "degrees deg"
_ENDS = {
    "tx": "tx src source sender transmitter from",
    "rx": "rx dst dest destination receiver target to",
}
_PLACE = {
    "x": Column("x easting east xpos posx xcoord", _METRES),
    "y": Column("y northing north ypos posy ycoord", _METRES),
    "lat": Column("lat latitude", _DEGREES),
    "lon": Column("lon lng long longitude", _DEGREES),
    # Not "altitude" or "elevation", which are measured from the sea and not from the ground.
    "height": Column("height antennaheight antheight | h z", _METRES),
}


def _at_end(end: str, column: Column) -> Column:
    """Both ``tx_x`` and ``x_tx``."""
    words = _ENDS[end].split()
    headings = re.sub(r"\w+", lambda own: " ".join(f"{w}{own[0]} {own[0]}{w}" for w in words), column.headings)
    return Column(headings, column.units)


COLUMNS = {
    "name": Column(
        "name devicename nodename sitename | id deviceid nodeid siteid | device node site label | index "
        "| mac macaddress macaddr | eui eui64 deveui euiid | hostname | serial serialnumber | uid uuid | rownumber"
    ),
    **_PLACE,
    "role": Column("role"),
    "power": Column("power txpower transmitpower ptx", "dBm"),
    "noise": Column("noise noisefloor", "dBm"),
    **{
        end: Column(words, " name id node device nodeid deviceid addr address mac macaddress eui")
        for end, words in _ENDS.items()
    },
    **{f"{end}_{name}": _at_end(end, column) for end in _ENDS for name, column in _PLACE.items()},
    "link": Column("link linkname | linkid | name | id"),
    "weight": Column("weight weights"),
    "threshold": Column("threshold sinrthreshold minsinr requiredsinr targetsinr | sinr", "dB"),
    "demand": Column("demand", "slots"),
    "arrival_rate": Column("arrivalrate arrivalprobability"),
    "required": Column("required mustbeon"),
    "slot": Column("slot"),
    "rssi": Column("rssi meanrssi rssimean avgrssi rssiavg averagerssi | medianrssi rss rxpower signal", "dBm dB"),
    "pdr": Column("pdr prr deliveryratio packetdeliveryratio deliveryrate successrate | rxcount", " % pct percent"),
    "radio_channel": Column("channel radiochannel chan ch | frequency freq", " id number hz mhz ghz"),
}

_PER_LINK = ("weight", "threshold", "demand", "required", "arrival_rate", "power")
READINGS = Layout("RSSI readings", (("tx", "rx", "rssi"),), ("radio_channel", "power", "pdr"))
PLACED_LINKS = Layout(
    "links by coordinates",
    (("tx_x", "tx_y", "rx_x", "rx_y"), ("tx_lat", "tx_lon", "rx_lat", "rx_lon")),
    ("tx", "rx", "link", "tx_height", "rx_height", "height", "noise", *_PER_LINK),
)
DEVICES = Layout("devices", (("x", "y"), ("lat", "lon")), ("name", "height", "role", "power", "noise"))
NAMED_DEVICES = Layout(
    "devices",
    (("name", "x", "y"), ("name", "lat", "lon"), ("name", "role"), ("name", "power"), ("name", "noise")),
    ("role", "power", "noise"),
)
NAMED_LINKS = Layout("links", (("tx", "rx"),), (*_PER_LINK, "slot"))

_OTHER_UNITS = ("km", "cm", "mm", "ft", "feet", "w", "mw", "watts", "dbw", "linear")

Renames = Mapping[str, str | None]  # A column's name here: its heading in the user's table, or None to ignore it.


class Header:
    """A row that may be a table's header."""

    def __init__(self, label: str, cells: Sequence[str], renames: Renames) -> None:
        self.label, self.cells, self.renames = label, cells, renames
        self.positions: dict[str, list[int]] = {}
        for position, cell in enumerate(cells):
            self.positions.setdefault(_simplified(cell), []).append(position)
        self.claimed = {_simplified(heading) for heading in renames.values() if heading}

    def key_of(self, layout: Layout) -> tuple[str, ...]:
        """The columns by which `layout` fits, if any. Of two kinds of coordinates: the kind the user named, or both."""
        keys = [key for key in layout.keys if all(map(self.matches, key))]
        keys = [key for key in keys if key in layout.keys[:2]] or keys[:1]
        named = [key for key in keys if any(self.has(self.renames.get(name) or "") for name in set(key) - {"name"})]
        return sum(named or keys, ())

    def has(self, heading: str) -> bool:
        return bool(heading) and _simplified(heading) in self.positions

    def recognised(self) -> int:
        return sum(bool(self.matches(name)) for name in COLUMNS)

    def locate(self, layout: Layout) -> dict[str, int]:
        """The position of each column of `layout` that is there."""
        found = {}
        for name in (*self.key_of(layout), *layout.optional):
            if name == "threshold" and self._has_achieved_sinr():
                continue
            matches = self.matches(name)
            if len(matches) > 1:
                first, second = (self.cells[position] for position in matches[:2])
                raise ValueError(
                    f"{self.label}: columns {first!r} and {second!r} could both be {name}; "
                    + ("rename one" if _simplified(first) == _simplified(second) else f"pass {naming(name, first)}")
                )
            if matches:
                found[name] = matches[0]
            else:
                self.refuse_other_units(name)
        return found

    def refuse_other_units(self, name: str) -> None:
        """A column in kilometres or milliwatts would otherwise be ignored like any unknown one."""
        column = COLUMNS[name]
        if name in self.renames or not column.units or column.units.startswith(" "):
            return
        for heading in column.headings.replace("|", "").split():
            for unit in _OTHER_UNITS:
                if positions := self.positions.get(heading + unit):
                    raise ValueError(
                        f"{self.label}: column {self.cells[positions[0]]!r} must be in {column.units.split()[0]}; "
                        f"convert it, or ignore it with {naming(name, None)}"
                    )

    def _has_achieved_sinr(self) -> bool:
        """A column headed just SINR is a threshold, unless it stands among results, as in a saved schedule."""
        headings = [self.cells[position] for position in self.matches("threshold")]
        if "threshold" in self.renames or not headings or _simplified(headings[0]) not in ("sinr", "sinrdb"):
            return False
        if (self.has("margin_db") and self.has("outage")) or (self.has("power_dbm") and self.has("rate")):
            return True
        if any(map(self.has, ("margin", "margin_db", "outage", "slot"))) or self.matches("rssi"):
            raise ValueError(
                f"{self.label}: column {headings[0]!r} may be the SINR that was achieved or the one that is needed; "
                f"pass {naming('threshold', None)} to ignore it, or {naming('threshold', headings[0])}"
            )
        return False

    def matches(self, name: str) -> list[int]:
        if name in self.renames:
            heading = self.renames[name]
            if not heading:
                return []
            # A heading that this table lacks may belong to another table of the same site.
            if positions := self.positions.get(_simplified(heading)):
                return positions
        for tier in _tiers(name):
            if present := (tier & self.positions.keys()) - self.claimed:
                return sorted(position for heading in present for position in self.positions[heading])
        return []


def naming(name: str, heading: str | None) -> str:
    """The option that gives a column this heading, or ignores it."""
    return f"columns={ {name: heading} }"


@cache
def _tiers(name: str) -> list[set[str]]:
    headings, units = COLUMNS[name]
    suffixes = ["", *units.lower().split()]
    return [{word + suffix for word in tier.split() for suffix in suffixes} for tier in headings.split("|")]


def _simplified(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
