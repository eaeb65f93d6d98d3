"""Positions in metres, from x and y or from latitude and longitude."""

import numpy as np

from d2dopt.files.table import Table

MAX_RADIUS_KM = 1_000  # Within it, a flat map keeps every distance to 0.5%.


def read_positions(table: Table, prefixes: tuple[str, ...] = ("",)) -> np.ndarray | None:
    """Rows of (x, y): the whole table's for each prefix, such as ``tx_``, in turn."""

    def stacked(name: str, limit: float) -> np.ndarray:
        return np.concatenate([table.numbers(prefix + name, -limit, limit, optional=False) for prefix in prefixes])

    if prefixes[0] + "x" in table:
        xy = np.column_stack([stacked("x", 1e9), stacked("y", 1e9)])
        if _look_like_degrees(xy):
            x, y = (table.columns[prefixes[0] + name].heading for name in "xy")
            raise ValueError(
                f"{table.label}: columns {x!r} and {y!r} span less than 1 m, so they look like degrees. "
                "Head them lon and lat, or if they are metres move the origin among the devices"
            )
        return xy
    if prefixes[0] + "lat" not in table:
        return None
    xy = _projected(stacked("lat", 90), stacked("lon", 360))
    for prefix, radius in zip(prefixes, np.split(np.hypot(*xy.T), len(prefixes)), strict=True):
        complaint = f"and its longitude are over {MAX_RADIUS_KM:,} km from the middle of the site"
        table.require(prefix + "lat", radius <= MAX_RADIUS_KM * 1e3, complaint)
    return xy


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
