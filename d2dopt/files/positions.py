"""Positions in metres, from x and y or from latitude and longitude."""

import numpy as np

from d2dopt.files.table import FileTable

MAX_RADIUS_KM = 1_000  # Within it, a flat map keeps every distance to 0.5%.


def read_positions(table: FileTable, prefixes: tuple[str, ...] = ("",)) -> np.ndarray | None:
    """Rows of (x, y): the whole table's for each prefix, such as ``tx_``, in turn."""

    def read(names: tuple[str, str], limits: tuple[float, float], optional: bool = False) -> np.ndarray:
        def column(name: str, limit: float) -> np.ndarray:
            return np.concatenate([table.numbers(end + name, -limit, limit, optional=optional) for end in prefixes])

        return np.column_stack(list(map(column, names, limits)))

    def headings(*names: str) -> dict[str, str]:
        return {prefix + name: table.columns[prefix + name].heading for prefix in prefixes for name in names}

    if prefixes[0] + "x" in table:
        try:
            xy = read(("x", "y"), (1e9, 1e9))
            if prefixes[0] + "lat" in table:
                _require_same_distances(table.label, xy, read(("lat", "lon"), (90, 360), optional=True))
        except ValueError as error:
            if prefixes[0] + "lat" not in table:
                raise
            choices = f"columns={headings('lat', 'lon')} or, if they are in metres, columns={headings('x', 'y')}"
            raise ValueError(f"{error}. Of the two sets of coordinates, choose {choices}") from None
        if _look_like_degrees(xy):
            as_degrees = dict(
                zip((p + n for p in prefixes for n in ("lon", "lat")), headings("x", "y").values(), strict=True)
            )
            raise ValueError(
                f"{table.label}: x and y span less than 1 m, so they look like degrees. If they are, pass "
                f"columns={as_degrees}; if they are metres, move the origin among the devices"
            )
        return xy
    if prefixes[0] + "lat" not in table:
        return None
    xy = _projected(*read(("lat", "lon"), (90, 360)).T)
    for prefix, radius in zip(prefixes, np.split(np.hypot(*xy.T), len(prefixes)), strict=True):
        complaint = f"and its longitude are over {MAX_RADIUS_KM:,} km from the middle of the site"
        table.require(prefix + "lat", radius <= MAX_RADIUS_KM * 1e3, complaint)
    return xy


def _require_same_distances(label: str, xy: np.ndarray, degrees: np.ndarray) -> None:
    """To 1% and 1 m, from each station to the first and to the next. The two maps may differ in origin and north."""
    if (known := ~np.isnan(degrees).any(axis=1)).sum() > 1:
        flat, geodesic = (
            np.hypot(*np.concatenate([points - points[0], np.diff(points, axis=0)]).T)
            for points in (xy[known], _projected(*degrees[known].T))
        )
        if not (agree := np.isclose(flat, geodesic, rtol=0.01, atol=1)).all():
            at = agree.argmin()
            raise ValueError(
                f"{label}: a distance is {flat[at]:.1f} by x and y, but {geodesic[at]:.1f} m by lat and lon"
            )


def _look_like_degrees(xy: np.ndarray) -> bool:
    finer_than_millimetres = not np.allclose(xy, xy.round(3), rtol=0, atol=1e-9)
    return finer_than_millimetres and 0 < np.ptp(xy, axis=0).max() < 1 < np.abs(xy).max() <= 180


def _projected(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Metres east and north of the middle of the site, on an azimuthal equidistant map of WGS 84."""
    from pyproj import Proj

    # Longitudes are taken relative to one of them, so that a site may straddle the 180th meridian.
    middle_lon = lon[0] + np.median((lon - lon[0] + 180) % 360 - 180)
    project = Proj(proj="aeqd", ellps="WGS84", lat_0=float(np.median(lat)), lon_0=float(middle_lon))
    return np.column_stack(project(lon, lat))
