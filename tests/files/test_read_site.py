import gzip
import io
import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
import scipy.io
from pyproj import Geod

import d2dopt as d2d

PLACED = {"channel": d2d.PowerLaw(3), "power_dbm": 10, "noise_dbm": -100}
HEARD = {"noise_dbm": -95, "missing_dbm": -100}

DEVICES = "Name,X (m),Y (m),Power [dBm],note\nZoé,0.5,0,20,a\nb,30.5,40,,b\nc,1200.25,-3,0,c\n"
LINKS = "src,dst,weight,threshold_db,demand,required\nZoé,b,2.5,3,2,no\nc,b,,,,yes\n"
PAIRS = "link,tx_x,tx_y,rx_x,rx_y,weight\nZoé,0.5,0,30.5,40,2.5\nb,1200.25,-3,1210,-3,1\n"
READINGS = "src,dst,mean_rssi\nZoé,b,-60.5\nZoé,b,-61.5\nc,b,-88.125\nb,c,NA\n"
MATRIX = "node,Zoé,b,c\nZoé,,-61,\nb,,,\nc,,-88.125,\n"

SPELLINGS = {
    "clean": lambda text: text,
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,\n"),
    "title": lambda text: 'Survey from "north" to south, 2024\n\n' + text,
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "stray spaces": lambda text: text.replace(",", " , ").replace("\n", "\xa0\n"),
    "trailing delimiters": lambda text: text.replace("\n", ",\n"),
    "quotes": lambda text: re.sub(r"[^,\n]+", r'"\g<0>"', text),
    "minus signs": lambda text: text.replace("-", "\N{MINUS SIGN}"),
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="site.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.fixture(params=[*SPELLINGS, "gzip", "workbook", "DataFrame"])
def saved(request, file, tmp_path):
    def save(text, name="site"):
        if request.param in SPELLINGS:
            return file(SPELLINGS[request.param](text), f"{name}.csv")
        if request.param == "gzip":
            return file(gzip.compress(text.encode()), f"{name}.k7.gz")
        frame = pd.read_csv(io.StringIO(text))
        if request.param == "DataFrame":
            return frame
        frame.to_excel(tmp_path / f"{name}.xlsx", index=False, startrow=2, startcol=1)
        return tmp_path / f"{name}.xlsx"

    return save


def heard_dbm(network, sender, receiver):
    return 10 * np.log10(network.signal_w(np.array([network.link(sender, receiver)]))[0] * 1e3)


def test_devices_and_links(saved):
    site = d2d.read_site(saved(DEVICES), links=saved(LINKS, "links"), **PLACED)
    network, problem = site.network, site.max_links(sinr_db=-7)
    assert network.names == ("Zoé", "b", "c")
    assert network.xy.tolist() == [[0.5, 0], [30.5, 40], [1200.25, -3]]
    assert network.power_w == pytest.approx([0.1, 0.01, 0.001])
    assert network.links.tolist() == [[0, 1], [2, 1]]
    assert (problem.weights.tolist(), problem.sinr_db.tolist(), site.demand.tolist()) == ([2.5, 1], [3, -7], [2, 1])
    assert problem.required_links.tolist() == [[2, 1]]


def test_links_by_coordinates(saved):
    site = d2d.read_site(saved(PAIRS), **PLACED)
    assert site.network.xy.tolist() == [[0.5, 0], [1200.25, -3], [30.5, 40], [1210, -3]]
    assert site.network.link_name(site.network.links[0]) == "Zoé tx -> Zoé rx"
    assert site.min_age().weight == pytest.approx([2.5 / 3.5, 1 / 3.5])


@pytest.mark.parametrize(("text", "options"), [(READINGS, {}), (MATRIX, {"rows": "transmitters"})])
def test_surveys(saved, text, options):
    network = d2d.read_site(saved(text), **HEARD, **options).network
    assert sorted(map(network.link_name, network.links)) == ["Zoé -> b", "c -> b"]
    heard = [heard_dbm(network, *ends) for ends in [("Zoé", "b"), ("c", "b"), ("b", "c")]]
    assert heard == pytest.approx([-61, -88.125, -100])


@pytest.mark.parametrize(
    "text",
    [
        "0,-50,-70\n-60,0,-80\n-90,-85,\n",
        "0,1,2\n,-50,-70\n-60,,-80\n-90,-85,\n",
        ",2,0,1,note\n0,-70,,-50,fine\n1,-80,-60,,\n2,,-90,-85,\n",
        '"0" "1" "2"\n"0" NA -50 -70\n"1" -60 NA -80\n"2" -90 -85 NA\n',
    ],
)
def test_matrix_layouts(file, text):
    network = d2d.read_site(file(text), noise_dbm=-95, rows="receivers").network
    assert [heard_dbm(network, *ends) for ends in [(1, 0), (0, 2), (2, 1)]] == pytest.approx([-50, -90, -80])


@pytest.mark.parametrize(("rule", "dbm"), [(None, -70), ("mean_mw", -64.318), ("median", -70), ("max", -60)])
def test_repeats_on_the_chosen_channel_are_combined(file, rule, dbm):
    text = "tx,rx,channel,rssi\n10,9,11,-60\n10,9,12,-20\n10.0,9,11.0,-80\ntx,rx,channel,rssi\n10,9,11,-70\n"
    network = d2d.read_site(file(text), noise_dbm=-95, radio_channel=11, combine=rule).network
    assert network.names == ("9", "10")
    assert heard_dbm(network, 10, 9) == pytest.approx(dbm, abs=1e-3)


def test_a_survey_with_roles_and_other_powers(file):
    survey = file("tx,rx,rssi\na,b,-60\nmast,phone,-50\nphone,a,-70\nmast,b,-90\n")
    devices = file("name,role,power,x,y\nb,,,1,1\nmast,Base station,20,2,2\nphone,cellular,,3,3\na,tx,5,4,4", "d.csv")
    network = d2d.read_site(survey, devices=devices, survey_power_dbm=10, reciprocal=True, **HEARD).network
    assert (network.names, network.cellular.user_names, network.xy.tolist()) == (
        ("b", "a"),
        ("phone",),
        [[1, 1], [4, 4]],
    )
    assert network.links.tolist() == [[1, 0]]
    schedule = d2d.Schedule(d2d.MaxLinks(network), network.links)
    assert schedule.sinr_db == pytest.approx(-65 - 10 * np.log10(1e-8 + 10**-9.5))
    assert schedule.cellular_sinr_db == pytest.approx(-40 - 10 * np.log10(10**-7.5 + 10**-9.5))


def test_roles_and_heights_reach_the_network(file):
    text = "id,x,y,height,role\n1,0,0,30,bs\n2,50,0,2,sender\n3,0,900,,receiver\n4,9,9,1,cue\n5,7,0,3,device\n"
    physics = PLACED | {"channel": d2d.ITU1411(), "base_power_dbm": 30}
    network = d2d.read_site(file(text), height_m=4, **physics).network
    assert list(map(network.link_name, network.links)) == ["2 -> 3", "2 -> 5", "5 -> 3"]
    assert network.cellular.at_devices_w[1, 0] == pytest.approx(d2d.ITU1411(2.4e9, 30, 4)(900), abs=0)
    assert d2d.read_site(file("x,y,altitude\n0,0,450\n5,5,NA\n"), **PLACED).network.paths.height is None


def test_named_ends_are_one_device(file):
    text = "tx,rx,tx_x,tx_y,rx_x,rx_y,power\nhub,a,0,0,5,0,3\nhub,b,0,0,0,5,3\n"
    network = d2d.read_site(file(text), channel=d2d.PowerLaw(), noise_dbm=-100).network
    assert (network.links.tolist(), network.power_w[0]) == ([[0, 1], [0, 2]], pytest.approx(10**0.3 / 1e3))


@pytest.mark.parametrize(("lat", "lon"), [(47.3, 8.5), (-16.8, 179.99), (78.2, 15.6)])
def test_projection_keeps_geodesic_distances(lat, lon):
    offsets = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 20))
    frame = pd.DataFrame({"LAT": lat + offsets[0], "lng": (lon + offsets[1] + 180) % 360 - 180})
    xy = d2d.read_site(frame, **PLACED).network.xy
    metres = Geod(ellps="WGS84").line_lengths(frame["lng"].to_numpy(), frame["LAT"].to_numpy())
    np.testing.assert_allclose(np.hypot(*np.diff(xy, axis=0).T), metres, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "options", "x"),
    [
        ('x,y\n"1,234",0.5\n', {}, 1234),
        ("x;y\n1.234;0,5\n", {}, 1234),
        ("x;y\n1,234;5\n", {}, 1.234),
        ("x;y\n1 234,5 m;0\n", {}, 1234.5),
        ("x\ty\n1,234\t5\n", {"decimal": "."}, 1234),
        ("east of mast,y,x\n7,1,2\n", {"columns": {"x": "East of mast"}}, 7),
        ("name;x;y\nZoé;3;4\n".encode("cp1252"), {"encoding": "cp1252"}, 3),
    ],
)
def test_numbers_and_headings(file, text, options, x):
    assert d2d.read_site(file(text), **PLACED, **options).network.xy[0, 0] == x


def test_a_workbook_of_several_sheets(tmp_path):
    path = tmp_path / "site.xlsx"
    with pd.ExcelWriter(path) as book:
        for name, text in {"notes": "a\nb", "links": LINKS, "devices": DEVICES, "old": "x,y\n1,2\n3,#REF!"}.items():
            pd.read_csv(io.StringIO(text)).to_excel(book, sheet_name=name, index=False, startrow=1)
    assert len(d2d.read_site(path, sheet="devices", links=path, **PLACED).network.links) == 2
    with pytest.raises(ValueError, match="both hold a table"):
        d2d.read_site(path, **PLACED)
    with pytest.raises(ValueError, match="sheet 'old', row 4, column 'y': '#REF!'"):
        d2d.read_site(path, sheet="old", **PLACED)


def test_stored_gains(tmp_path, file):
    gain, radio = np.array([[1e-3, 1e-9], [1e-7, 1e-4]]), {"power_dbm": 0, "noise_dbm": -90}
    np.save(tmp_path / "g.npy", gain)
    scipy.io.savemat(tmp_path / "g.mat", {"G": gain.T, "n": 2})
    for name, rows in [("g.npy", "receivers"), ("g.mat", "transmitters")]:
        assert (
            d2d.read_site(tmp_path / name, rows=rows, between="links", **radio).network.paths.gain.tolist()
            == gain.tolist()
        )
        assert heard_dbm(d2d.read_site(tmp_path / name, rows=rows, between="devices", **radio).network, 0, 1) == -70
        for options, message in [({}, "say what its rows are"), ({"rows": rows}, "between=.links")]:
            with pytest.raises(ValueError, match=message):
                d2d.read_site(tmp_path / name, **options, **radio)
        with pytest.raises(ValueError, match="cannot be read"):
            d2d.read_site(file(b"not an array" * 20, name), **radio)
    for stored, message in [
        (gain - 1e-8, "row 0, column 1"),
        (gain * 1j, "complex"),
        (gain[0], "square"),
        ([None], "numbers"),
    ]:
        np.save(tmp_path / "g.npy", stored)
        with pytest.raises(ValueError, match=message):
            d2d.read_site(tmp_path / "g.npy", **radio)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("title\n\nx,y\n1,2\n\n3,abc\n", PLACED, "site.csv, row 6, column 'y': 'abc' is not a number"),
        ("x,y\n1,\n", PLACED, "row 2, column 'y': an empty cell"),
        ("x,y\n1,5,2,5\n", PLACED, "row 2: 4 cells under a header of 2"),
        ('x,y,note\n1,2,"open\n3,4,b\n', PLACED, "line 2: a quotation mark"),
        ("x\ty\n1,234\t5\n", PLACED, "decimals or thousands"),
        ("x;y\n1.200;5\n950;3\n", PLACED, "decimals or thousands"),
        ("name,x,y\na,1,2\na,3,4\n", PLACED, "row 3, column 'name': 'a' is the name of an earlier"),
        ("name,x,y\na,1,2\nTotal,1,2\n", PLACED, "row of totals"),
        ("x,y,x\n1,2,3\n", PLACED, "could both be x"),
        ("x (km),y (km)\n1,2\n", PLACED, "must be in m"),
        ("x,y,power_mW\n1,2,100\n", PLACED, "must be in dBm"),
        ("x,y\n8.5236,47.3133\n8.5150,47.3898\n", PLACED, "look like degrees"),
        ("lat,lon\n47,8\n47.1,8\n0,0\n", PLACED, "row 4, column 'lat'"),
        ("x,y,role\n1,2,router\n", PLACED, "'router' is not device"),
        ("x,y,role\n1,2,cellular\n", PLACED, "role is base station"),
        ("x,y,role\n1,2,bs\n", PLACED, "pass base_power_dbm="),
        ("name,x,y,height\na,1,2,3\nb,2,3,\n", PLACED, "no height for 'b'"),
        ("tx,rx,tx_x,tx_y,rx_x,rx_y\na,b,0,0,1,1\nb,c,2,2,3,3\n", PLACED, "'b' has another position"),
        ("x,y\n1,2\n", PLACED | {"columns": {"power": "pwr"}}, "no table has that heading"),
        ("x,y\n1,2\n", PLACED | {"channel": None}, "pass channel="),
        ("x,y\n1,2\n", PLACED | {"power_dbm": None}, "pass power_dbm="),
        ("x,y\n1,2\n", PLACED | {"noise_dbm": None}, "pass noise_dbm="),
        ("x,y\n1,2\n", PLACED | HEARD, "missing_dbm= does not apply"),
        ("x,y\n", PLACED, "no rows"),
        ("", PLACED, "is empty"),
        ("a,b\n1,2\n", PLACED, r"has \['a', 'b'\]"),
        (DEVICES.encode("cp1252"), PLACED, "encoding='cp1252'"),
        (READINGS, {"noise_dbm": -95} | {"reciprocal": True}, "2 of the 6 ordered pairs have no reading"),
        (READINGS, HEARD | {"power_dbm": 20}, "survey_power_dbm="),
        ("tx,rx,ch,rssi\na,b,11,-60\na,b,12,-70\n", HEARD, "channels 11, 12; choose one"),
        ("tx,rx,power,rssi\na,b,0,-60\na,b,10,-50\n", HEARD, "row 3, column 'power'"),
        ("tx,rx,rssi\na,b,60\n", HEARD, "not a reading"),
        ("tx,rx,rssi\na,b,0\n", HEARD, "not a reading"),
        (MATRIX, HEARD, "say what its rows are"),
        (MATRIX.replace("-61", "x"), HEARD, "row 2, column 'b': 'x'"),
        (",a,b,c\na,,-60,-60\nb,-60,,-60\n", HEARD, "'c' is there 1 and 0 times"),
        pytest.param("tx,rx,rssi\n" + "".join(f"{n},a,-60\n" for n in range(10_000)), HEARD, "at most", id="large"),
    ],
)
def test_errors_name_the_cause(file, text, options, message):
    with pytest.raises(ValueError, match=message):
        d2d.read_site(file(text), **options)


@pytest.mark.parametrize(
    ("row", "message"),
    [("b,z,1", "'z' is not a device"), ("b,b,1", "sender too"), ("b,c,1", "earlier row"), ("c,b,-1", "not between")],
)
def test_bad_links(file, row, message):
    with pytest.raises(ValueError, match=f"links.csv, row 3, .*{message}"):
        d2d.read_site(file(DEVICES), links=file(f"tx,rx,weight\nb,c,1\n{row}\n", "links.csv"), **PLACED)
