"""The one entry to every kind of file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from d2dopt import checks
from d2dopt.files.arrays import ARRAYS, read_array
from d2dopt.files.columns import DEVICES, NAMED_DEVICES, NAMED_LINKS, PLACED_LINKS, READINGS
from d2dopt.files.grids import find_matrix
from d2dopt.files.links import LinkValues, links_by_name, links_by_role, read_link_values
from d2dopt.files.matrices import QUANTITIES, Matrix, as_survey
from d2dopt.files.networks import Options, placed_network, surveyed_network
from d2dopt.files.reader import Reader
from d2dopt.files.sheets import Source
from d2dopt.files.site import Site
from d2dopt.files.stations import Stations, is_first, read_link_ends, read_stations, sender_powers
from d2dopt.files.survey import RULES, Survey, check_size, from_decibels, read_readings
from d2dopt.files.table import FileTable, check_spellings
from d2dopt.radio.channels import Channel, model_of
from d2dopt.radio.network import Network, joined

_PAIRING, _MATRIX = "links devices base_power_dbm uplink reciprocal", "holds rows between missing_dbm"
# The options that apply to some kinds of source only. Any other is refused, since it would have no effect.
_APPLIES = {
    DEVICES.name: "links channel base_channel base_power_dbm uplink height_m",
    PLACED_LINKS.name: "channel height_m",
    READINGS.name: f"{_PAIRING} missing_dbm survey_power_dbm radio_channel combine",
    "RSSI between devices": f"{_MATRIX} {_PAIRING} survey_power_dbm",
    "RSSI between links": f"{_MATRIX} survey_power_dbm",
    "gains between devices": f"{_MATRIX} {_PAIRING}",
    "gains between links": _MATRIX,
}
_CONTAINERS = {"arrays": "variable index stack_axis", "rows of cells": "sheet"}
_CHOICES = {
    "holds": tuple(QUANTITIES),
    "rows": ("receivers", "transmitters"),
    "between": ("devices", "links"),
    "stack_axis": ("first", "last"),
    "combine": RULES,
    "decimal": (".", ","),
}
_LEVELS = ("power_dbm", "noise_dbm", "base_power_dbm", "survey_power_dbm", "missing_dbm", "direct_gain_db")


def read_site(
    source: Source,
    *,
    links: Source = None,
    devices: Source = None,
    channel: Channel | None = None,
    base_channel: Channel | None = None,
    power_dbm: float | None = None,
    noise_dbm: float | None = None,
    base_power_dbm: float | None = None,
    uplink: bool | None = None,
    height_m: float | None = None,
    direct_gain_db: float = 0.0,
    missing_dbm: float | None = None,
    reciprocal: bool | None = None,
    survey_power_dbm: float | None = None,
    radio_channel: object = None,
    combine: str | None = None,
    holds: str | None = None,
    rows: str | None = None,
    between: str | None = None,
    variable: str | None = None,
    index: int | None = None,
    stack_axis: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Site:
    """Read a network, and what is known about its links, from the user's own tables or matrices.

    The headings tell what `source` holds: devices with coordinates, links with the coordinates of both ends, RSSI
    readings with one row each, or a square matrix. Nothing about the physics is assumed. Where a file could be read in
    two ways it is refused, and the message names the option that decides. So is an option that would have no effect.

    Parameters
    ----------
    source : path or pandas.DataFrame
        Delimited text (gzipped or not), an Excel or OpenDocument workbook, or a ``.npy``, ``.npz`` or ``.mat`` file.
    links : path or pandas.DataFrame, optional
        The links to schedule, as columns ``tx`` and ``rx`` of device names, with any of ``weight``, ``threshold``
        (dB), ``demand`` (slots), ``required``, ``arrival_rate`` (packets per slot) and ``power`` (dBm). Without it, any
        device that may send can pair with any that may receive, and in a survey only the pairs that were heard are
        links.
    devices : path or pandas.DataFrame, optional
        For a survey or a matrix: each device's ``name``, with its ``role``, ``power`` or ``noise`` (dBm), or its
        position for maps. For a matrix without names, it lists the devices in the matrix's order.
    channel : PowerLaw, ITU1411, TR38901 or callable, optional
        How the gain falls with distance. A table of coordinates needs it.
    base_channel : PowerLaw, ITU1411, TR38901 or callable, optional
        The same for the paths to and from base stations, if they differ.
    power_dbm, noise_dbm, base_power_dbm : float, optional
        The transmit power, the noise at a receiver and a base station's power, in dBm, wherever a table has no such
        column or an empty cell. A `noise_dbm` of minus infinity means no noise.
    uplink : bool, optional
        Whether the cellular users send, at their ``power`` or at `power_dbm`, and the base stations are protected.
    height_m : float, optional
        The antenna height above ground in metres, wherever a table of coordinates gives none.
    direct_gain_db : float, default 0
        An antenna gain in dB that is added to each link's own signal, and not to interference.
    missing_dbm : float, optional
        The level in dBm at which a sender arrives where it was not heard, that is, where a survey has no reading or a
        matrix has an empty cell or NaN. Such a sender still interferes, so choose a level at or just under the radios'
        sensitivity. Minus infinity means no interference.
    reciprocal : bool, optional
        Whether a pair that was not heard takes the gain of the opposite direction, before `missing_dbm` applies.
    survey_power_dbm : float, optional
        The power in dBm at which RSSI readings were sent. It is needed only to send at another power: a reading then
        becomes ``rssi - survey_power_dbm + power_dbm``.
    radio_channel : int, str or list, optional
        Which readings to use, where a survey covers several radio channels. With a list of them, or ``"all"``, the
        network has those channels under the file's labels, and a link can use each one on which it was heard.
    combine : {"mean", "mean_mw", "median", "min", "max"}, optional
        How repeated readings of a pair become one. The default is the mean in dBm; ``"mean_mw"`` averages milliwatts.
        ``"min"`` is the worst case: a pair's least reading is its signal, and its greatest is its interference.
    holds : {"gain", "gain_db", "loss_db", "rssi_dbm", "amplitude"}, optional
        What a matrix's numbers ``v`` are: linear power gains, gains in dB (``10 ** (v / 10)``), path losses in dB
        (``10 ** (-v / 10)``), received powers in dBm, or real or complex amplitudes (``abs(v) ** 2``). Without it,
        an array must look like linear gains, and a matrix in text, a workbook or a DataFrame like RSSI.
    rows : {"receivers", "transmitters"}, optional
        What a matrix's rows are. A symmetric matrix does not need it.
    between : {"devices", "links"}, optional
        Whether an ``(N, N)`` matrix is between N devices, so that its diagonal is ignored, or between N links, with
        each link's own signal on the diagonal. A matrix whose diagonal is empty or zero is between devices.
    variable : str, optional
        The matrix's name in a ``.npz`` or ``.mat`` file that holds several.
    index : int, optional
        Which matrix to take from a stack of shape ``(K, N, N)`` or ``(N, N, K)``, from 0 to ``K - 1``.
    stack_axis : {"first", "last"}, optional
        Which axis counts the matrices. Only a stack of shape ``(N, N, N)`` needs it.
    columns : dict, optional
        The headings of columns that are not recognised, as in ``{"rssi": "Level"}``. A column named here wins over
        any other, and ``None`` in place of a heading ignores that column.
    sheet : str, optional
        The sheet of `source`, where a workbook has several that could be read.
    decimal : {".", ","}, optional
        The decimal mark, where nothing in the file shows whether ``1,234`` has decimals or thousands.
    encoding : str, optional
        The encoding of text that is not UTF-8, such as ``"cp1252"``.

    Returns
    -------
    Site
        The network, the values that the tables give for its links, and notes on what was read.

    Raises
    ------
    ValueError
        If a file is damaged, ambiguous or too large, or if an option is missing or does not apply. The message names
        the file, and the row and column where one cell is at fault.
    OSError
        If a file cannot be opened.

    Examples
    --------
    >>> import d2dopt as d2d
    >>> from pathlib import Path
    >>> _ = Path("survey.csv").write_text("tx,rx,rssi\\na,b,-60\\nc,d,-65\\n")
    >>> site = d2d.read_site("survey.csv", noise_dbm=-95, missing_dbm=-100)
    >>> site.notes
    ('survey.csv: 2 rows of RSSI readings (columns tx, rx, rssi)',)
    >>> [site.network.link_name(link) for link in site.network.links]
    ['a -> b', 'c -> d']
    """
    uplink = uplink or None  # As an option that was not given, False applies to any table.
    options = Options(**locals())
    _check_options(options)
    reader = Reader({} if columns is None else columns, encoding, decimal)
    network, values = _read(reader, source, options)
    reader.check_renames()
    return Site(network, values, tuple(reader.notes))


_Read = tuple[Network, LinkValues]
_Linked = tuple[Stations, np.ndarray | None, LinkValues]


def _read(reader: Reader, source: Source, options: Options) -> _Read:
    if isinstance(source, (str, os.PathLike)) and Path(source).suffix.lower() in ARRAYS:
        _refuse_others(str(source), "arrays", options, _CONTAINERS)
        stored = read_array(Path(source), options.variable, options.index, options.stack_axis)
        return _from_matrix(reader, stored, "gain", options)
    sheets = reader.sheets(source, options.sheet)
    _refuse_others(sheets[0].label, "rows of cells", options, _CONTAINERS)
    # A table of links may hold both coordinates and readings; a stated channel shows which are meant.
    layouts = (READINGS, PLACED_LINKS, DEVICES) if options.channel is None else (PLACED_LINKS, READINGS, DEVICES)
    matrix = find_matrix(sheets, options.holds) if options.rows or options.holds else None
    if not matrix and (table := reader.find(sheets, layouts)) is not None:
        _refuse_others(table.label, table.layout.name, options)
        return (_from_readings if table.layout is READINGS else _from_positions)(reader, table, options)
    # Beside a channel, a square of bare numbers is more likely coordinates that have lost their header.
    if (matrix := matrix or find_matrix(sheets, options.holds)) and (matrix.names or options.channel is None):
        return _from_matrix(reader, matrix, "rssi_dbm", options)
    likeliest = layouts if options.channel is None else (DEVICES, PLACED_LINKS, READINGS)
    raise reader.not_found(sheets, likeliest, ", unless it is a square matrix")


def _check_options(options: Options) -> None:
    for name, choices in _CHOICES.items():
        if (value := getattr(options, name)) not in (None, *choices):
            raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    for name in _LEVELS:
        may_be_silent = name in ("noise_dbm", "missing_dbm")
        if (value := getattr(options, name)) is not None and not (may_be_silent and np.array_equal(value, -np.inf)):
            checks.number(name, value, at_least=-300, at_most=0 if name == "missing_dbm" else 300)
    if options.height_m is not None:
        checks.number("height_m", options.height_m)


def _refuse_others(label: str, kind: str, options: Options, applies: dict[str, str] = _APPLIES) -> None:
    for name in " ".join(applies.values()).split():
        if getattr(options, name) is not None and name not in applies[kind].split():
            hint = "; a channel number is radio_channel=N" if (name, kind) == ("channel", READINGS.name) else ""
            raise ValueError(f"{label} holds {kind}, to which {name}= does not apply{hint}")


def _from_positions(reader: Reader, table: FileTable, options: Options) -> _Read:
    if (channel := options.channel) is None:
        raise ValueError(
            f"{table.label} holds positions, so state how signals fade with distance: "
            "pass channel=d2d.PowerLaw(exponent=3) or channel=d2d.ITU1411(frequency_hz=2.4e9), with your own numbers"
        )
    least_height_m = max(model_of(channel).least_height_m, -1e5)
    if table.layout is DEVICES:
        stations, links, values = _given_links(reader, read_stations(table, least_height_m), options)
    else:
        stations, links, values = _with_link_table(table, *read_link_ends(table, least_height_m))
    reader.notes.append(f"channel: {channel!r}")
    return placed_network(stations, links, options), values


def _from_readings(reader: Reader, table: FileTable, options: Options) -> _Read:
    rule = options.combine or "mean"
    surveys = read_readings(table, options.radio_channel, rule)
    if (pairs := sum(np.isfinite(one.level).sum() for one in surveys.values())) < len(table):
        heard = "pairs heard" if len(surveys) == 1 else f"pairs and channels heard, on {len(surveys)} channels"
        how = "the worst case: least signal and most interference" if rule == "min" else f"their {rule}"
        reader.notes.append(f"{pairs:,} {heard}; repeated readings are combined by {how}")
    network, values = _from_surveys(reader, list(surveys.values()), options)
    return network.on_channels(surveys), values


def _from_matrix(reader: Reader, matrix: Matrix, assumed: str, options: Options) -> _Read:
    holds = options.holds or assumed
    is_survey = options.holds is None and assumed == "rssi_dbm"
    if options.between is None and (is_survey or options.links is not None or options.devices is not None):
        options.between = "devices"
    survey = as_survey(matrix, options.holds, assumed, options.rows, options.between)
    between = options.between or "devices"
    _refuse_others(matrix.label, f"{'RSSI' if holds == 'rssi_dbm' else 'gains'} between {between}", options)
    reader.notes.append(f"{matrix.label}: {QUANTITIES[holds].meaning}, between {len(survey.level):,} {between}")
    if between == "links":
        links = Stations.bare(survey.label, survey.names, len(survey.level))
        return surveyed_network(survey, links, None, options), LinkValues()
    return _from_surveys(reader, [survey], options)


def _from_surveys(reader: Reader, surveys: list[Survey], options: Options) -> _Read:
    """One survey for each radio channel, all among the same devices."""
    survey = surveys[0]
    stations = Stations.bare(survey.label, survey.names, len(survey.level))
    if options.devices is not None:
        listed = read_stations(reader.table(options.devices, NAMED_DEVICES), 0)
        stations, surveys = listed, [_reordered(one, stations.all_names, listed) for one in surveys]
    else:
        check_spellings(survey.label, survey.names or (), "list both in a table of names and roles, as devices=FILE")
    usable, dead = map(np.array, zip(*(_usable(one, options) for one in surveys), strict=True))
    if options.links is not None or (survey.sent_dbm is None and not np.isnan(surveys[0].level).any()):
        stations, links, values = _given_links(reader, stations, options)
    else:
        links, values = np.argwhere(usable.any(axis=0).T & stations.sends[:, None] & stations.receives), LinkValues()
    if dead.any() and links is not None:
        for sender, receiver in links[np.asarray(dead.any(axis=0) & ~usable.any(axis=0))[links[:, 1], links[:, 0]]][
            :1
        ].tolist():
            raise ValueError(
                f"{survey.label}: the link {stations.name(sender)} -> {stations.name(receiver)} delivered no packet. "
                "Take it out of the links, or ignore delivery ratios with columns={'pdr': None}"
            )
        count = sum(len(one.dead) for one in surveys)
        reader.notes.append(f"pairs that delivered no packet, and so interfere but are not links: {count:,}")
    # A link that was heard on one channel must not be used on another, at the level that is only assumed there.
    # Nor may an acknowledgement return at such a level. Only a listed link that was never heard keeps it.
    assumed, one_way = np.zeros(usable.shape[1:], bool), False
    if links is not None:
        audible = options.noise_dbm is None or (options.missing_dbm or -np.inf) > options.noise_dbm
        one_way = bool((~usable if audible else dead)[:, *links.T].any())
        assumed[links[:, 1], links[:, 0]] = ~usable[:, links[:, 1], links[:, 0]].any(axis=0)
    masks = usable | assumed if len(surveys) > 1 or one_way else [None]
    each = [surveyed_network(one, stations, links, options, mask) for one, mask in zip(surveys, masks, strict=True)]
    return joined(each), values


def _usable(survey: Survey, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Fills in reciprocal gains. Marks the pairs that could be links, and those that delivered no packet."""
    level, dead = survey.level, np.zeros(survey.level.shape, bool)
    np.fill_diagonal(level, 0)
    dead[survey.dead[:, 1], survey.dead[:, 0]] = True
    share = survey.signal_share
    if options.reciprocal:
        dead |= dead.T & np.isnan(level)
        if share is not None:
            np.copyto(share, share.T, where=np.isnan(level))
        sent_dbm = np.zeros(len(level)) if survey.sent_dbm is None else survey.sent_dbm
        np.copyto(level, level.T * from_decibels(np.nan_to_num(sent_dbm - sent_dbm[:, None])), where=np.isnan(level))
    return (level > 0) & ~dead & (True if share is None else share > 0), dead


def _given_links(reader: Reader, stations: Stations, options: Options) -> _Linked:
    if options.links is None:
        return stations, links_by_role(stations), LinkValues()
    table = reader.table(options.links, NAMED_LINKS)
    links = links_by_name(table, stations)
    if "slot" in table:  # A saved frame lists a link once for each of its slots.
        once = is_first(links[:, 0] * len(stations.role) + links[:, 1])
        table, links = table.take(once), links[once]
    return _with_link_table(table, stations, links)


def _with_link_table(table: FileTable, stations: Stations, links: np.ndarray) -> _Linked:
    values = read_link_values(table, links)
    return replace(stations, power_dbm=sender_powers(table, links[:, 0], stations.power_dbm)), links, values


def _reordered(survey: Survey, names: list[str], stations: Stations) -> Survey:
    """The survey among `stations`, some of which it may not have heard. A matrix with no names takes theirs."""
    count, numbers = len(stations.role), {name: number for number, name in enumerate(stations.all_names)}
    check_size(stations.label, count)
    is_numbered = survey.sent_dbm is not None and numbers.keys() >= set(names)
    if survey.names is None and not is_numbered:
        if count != len(names):
            raise ValueError(f"{stations.label} must list the {len(names)} devices of {survey.label}, in order")
        return survey
    for name in names:
        if name not in numbers:
            raise ValueError(f"{stations.label} has no row for {name!r}, which is in {survey.label}")
    places = np.array([numbers[name] for name in names])
    level, sent_dbm = np.full((count, count), np.nan), np.full(count, np.nan)
    level[np.ix_(places, places)], sent_dbm[places] = survey.level, survey.sent_dbm
    is_rssi = survey.sent_dbm is not None
    if (share := None if survey.signal_share is None else np.ones(level.shape)) is not None:
        share[np.ix_(places, places)] = survey.signal_share
    return Survey(survey.label, stations.names, level, sent_dbm if is_rssi else None, places[survey.dead], share)
