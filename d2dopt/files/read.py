"""The one entry to every kind of file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from d2dopt.files.columns import DEVICES, NAMED_DEVICES, NAMED_LINKS, PLACED_LINKS, READINGS
from d2dopt.files.links import LinkValues, links_by_name, links_by_role, read_link_values
from d2dopt.files.matrices import ARRAYS, find_rssi_matrix, read_gains
from d2dopt.files.networks import Physics, measured_network, placed_network, surveyed_network
from d2dopt.files.reader import Reader
from d2dopt.files.sheets import Source
from d2dopt.files.site import Site
from d2dopt.files.stations import Stations, read_link_ends, read_stations, sender_powers
from d2dopt.files.survey import Survey, check_size, read_readings
from d2dopt.files.table import Table
from d2dopt.radio.channels import ITU1411, Channel
from d2dopt.radio.network import Network

_SURVEY = "links devices base_power_dbm missing_dbm reciprocal survey_power_dbm sheet"
# The options that apply to some kinds of source only. Any other is refused, since it would have no effect.
_APPLIES = {
    DEVICES.name: "links channel base_power_dbm height_m sheet",
    PLACED_LINKS.name: "channel height_m sheet",
    READINGS.name: f"{_SURVEY} radio_channel combine",
    "a matrix of RSSI": f"{_SURVEY} rows",
    "gains between devices": "links devices base_power_dbm rows between variable",
    "gains between links": "rows between variable",
}
_WANTED = "x, y or lat, lon (devices), or tx_x, tx_y, rx_x, rx_y (links), or tx, rx, rssi_dbm (a survey)"


def read_site(
    source: Source,
    *,
    links: Source = None,
    devices: Source = None,
    channel: Channel | None = None,
    power_dbm: float | None = None,
    noise_dbm: float | None = None,
    base_power_dbm: float | None = None,
    height_m: float | None = None,
    direct_gain_db: float = 0.0,
    missing_dbm: float | None = None,
    reciprocal: bool | None = None,
    survey_power_dbm: float | None = None,
    radio_channel: object = None,
    combine: str | None = None,
    rows: str | None = None,
    between: str | None = None,
    variable: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Site:
    """Read a network from a text table (gzipped or not), a workbook, a DataFrame, or a ``.npy`` or ``.mat`` file.

    The columns tell what `source` is: devices or links by their coordinates, or an RSSI survey as rows or as a square
    matrix. `links` is a table of the wanted links by their ends' names. `devices` adds roles, powers, noise and
    positions to a survey or to gains.

    channel: the propagation model, which coordinates need.
    power_dbm, noise_dbm, base_power_dbm, height_m: for every station whose table does not say.
    missing_dbm: the level of a surveyed pair that has no reading.
    reciprocal: whether a pair without a reading takes that of the opposite direction.
    survey_power_dbm: what the readings were sent at. It is needed only to send at another power.
    radio_channel: which readings to use, where they are on several channels.
    combine: for repeated readings: ``mean`` (of dBm, the default), ``mean_mw``, ``median``, ``min`` or ``max``.
    rows: what a matrix's rows are, ``receivers`` or ``transmitters``, unless it is symmetric.
    between: whether stored gains are between ``devices`` or ``links``.
    variable: the matrix's name in a ``.mat`` file that holds several.
    columns: other headings, as in ``{"rssi": "Level"}``. ``None`` in place of a heading ignores that column.
    sheet, decimal, encoding: the workbook's sheet, the decimal mark where it is unclear, the encoding if not UTF-8.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    reader = Reader(columns or {}, encoding, decimal)
    physics = Physics(power_dbm, noise_dbm, base_power_dbm, height_m, direct_gain_db)
    if isinstance(source, (str, os.PathLike)) and Path(source).suffix.lower() in ARRAYS:
        network, values = _from_gains(reader, Path(source), physics, options)
    else:
        sheets = reader.sheets(source, sheet)
        # A table of links may hold both coordinates and readings; a stated channel shows which are meant.
        layouts = (READINGS, PLACED_LINKS, DEVICES) if channel is None else (PLACED_LINKS, READINGS, DEVICES)
        matrix = find_rssi_matrix(sheets, rows) if rows else None
        table = None if matrix else reader.find(sheets, layouts)
        if table is not None:
            _refuse_others(table.label, table.layout.name, options)
            read = _from_readings if table.layout is READINGS else _from_positions
            network, values = read(reader, table, physics, options)
        elif matrix := matrix or find_rssi_matrix(sheets, rows):
            _refuse_others(matrix.label, "a matrix of RSSI", options)
            reader.notes.append(f"{matrix.label}: a matrix of RSSI between {len(matrix.names):,} devices")
            network, values = _from_survey(reader, matrix, physics, options)
        else:
            raise reader.not_found(sheets, f"{_WANTED}, or a square matrix with the same names on its top and side")
    reader.check_renames()
    return Site(network, values, tuple(reader.notes))


_Options = dict[str, Any]
_Read = tuple[Network, LinkValues]


def _refuse_others(label: str, kind: str, options: _Options) -> None:
    for name in options:
        if name in " ".join(_APPLIES.values()).split() and name not in _APPLIES[kind].split():
            hint = "; a channel number is radio_channel=N" if (name, kind) == ("channel", READINGS.name) else ""
            raise ValueError(f"{label} holds {kind}, to which {name}= does not apply{hint}")


def _from_positions(reader: Reader, table: Table, physics: Physics, options: _Options) -> _Read:
    if (channel := options.get("channel")) is None:
        raise ValueError(f"{table.label} holds positions, so state how signals fade with distance: pass channel=MODEL")
    least_height_m = 0.01 if isinstance(channel, ITU1411) else -1e5
    if table.layout is DEVICES:
        stations, links, values = _wanted_links(reader, read_stations(table, least_height_m), options)
    else:
        stations, links, values = _with_link_table(table, *read_link_ends(table, least_height_m))
    reader.notes.append(f"channel: {channel!r}")
    return placed_network(stations, links, channel, physics), values


def _from_readings(reader: Reader, table: Table, physics: Physics, options: _Options) -> _Read:
    rule = options.get("combine", "mean")
    survey = read_readings(table, options.get("radio_channel"), rule)
    if (pairs := np.isfinite(survey.rssi_dbm).sum()) < len(table):
        reader.notes.append(f"{pairs:,} pairs heard; repeated readings are combined by their {rule}")
    return _from_survey(reader, survey, physics, options)


def _from_survey(reader: Reader, survey: Survey, physics: Physics, options: _Options) -> _Read:
    stations = Stations.bare(survey.label, survey.names, len(survey.names))
    if "devices" in options:
        stations = read_stations(reader.table(options["devices"], NAMED_DEVICES), 0)
        survey = _reordered(survey, stations)
    if options.get("reciprocal"):
        rssi, power = survey.rssi_dbm, survey.power_dbm
        np.copyto(rssi, rssi.T + np.nan_to_num(power - power[:, None]), where=np.isnan(rssi))
    if "links" in options:
        stations, links, values = _wanted_links(reader, stations, options)
    else:
        heard = ~np.isnan(survey.rssi_dbm.T) & stations.sends[:, None] & stations.receives
        links, values = np.argwhere(heard), LinkValues()
    missing_dbm, power_dbm = options.get("missing_dbm"), options.get("survey_power_dbm")
    return surveyed_network(survey, stations, np.asarray(links), physics, missing_dbm, power_dbm), values


def _from_gains(reader: Reader, path: Path, physics: Physics, options: _Options) -> _Read:
    gain = read_gains(path, options.get("variable"), options.get("rows"))
    # Between links the diagonal holds the wanted signals, so it is not all zero.
    of_devices = "links" in options or "devices" in options or not (np.nan_to_num(gain.diagonal(), posinf=0) > 0).any()
    between = options.get("between", "devices" if of_devices else None)
    if between not in ("devices", "links"):
        raise ValueError(f"say what the gains of {path} are between: between=devices or between=links")
    _refuse_others(str(path), f"gains between {between}", options)
    reader.notes.append(f"{path}: gains between {len(gain):,} {between}")
    if between == "links":
        if physics.power_dbm is None or physics.noise_dbm is None:
            raise ValueError(f"{path} holds only gains: pass power_dbm=DBM and noise_dbm=DBM")
        gain[np.diag_indices(len(gain))] *= 10 ** (physics.direct_gain_db / 10)
        return Network.from_link_gains(gain, power_dbm=physics.power_dbm, noise_dbm=physics.noise_dbm), LinkValues()
    stations = Stations.bare(str(path), None, len(gain))
    if "devices" in options:
        stations = read_stations(reader.table(options["devices"], NAMED_DEVICES), 0)
        if len(stations.role) != len(gain):
            raise ValueError(f"{stations.label} must list the {len(gain)} devices of {path}, in order")
    stations, links, values = _wanted_links(reader, stations, options)
    return measured_network(stations, links, gain, physics), values


def _wanted_links(
    reader: Reader, stations: Stations, options: _Options
) -> tuple[Stations, np.ndarray | None, LinkValues]:
    if "links" not in options:
        return stations, links_by_role(stations), LinkValues()
    table = reader.table(options["links"], NAMED_LINKS)
    return _with_link_table(table, stations, links_by_name(table, stations))


def _with_link_table(
    table: Table, stations: Stations, links: np.ndarray
) -> tuple[Stations, np.ndarray | None, LinkValues]:
    values = read_link_values(table, links)
    return replace(stations, power_dbm=sender_powers(table, links[:, 0], stations.power_dbm)), links, values


def _reordered(survey: Survey, stations: Stations) -> Survey:
    """The survey among `stations`, some of which it may not have heard at all."""
    names = stations.all_names
    check_size(stations.label, len(names))
    numbers = {name: number for number, name in enumerate(names)}
    for name in survey.names:
        if name not in numbers:
            raise ValueError(f"{stations.label} has no row for {name!r}, which is in {survey.label}")
    places = np.array([numbers[name] for name in survey.names])
    rssi, power = np.full((len(names), len(names)), np.nan), np.full(len(names), np.nan)
    rssi[np.ix_(places, places)], power[places] = survey.rssi_dbm, survey.power_dbm
    return Survey(survey.label, names, rssi, power)
