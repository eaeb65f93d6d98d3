"""Files that cannot be read safely as they are: each is refused, and the advice works, in Python and as flags."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io

import d2dopt as d2d
from d2dopt.cli import main

PLACED = "channel=d2d.PowerLaw(exponent=3), power_dbm=0, noise_dbm=-95"
HEARD = "noise_dbm=-100, missing_dbm=-105"
GAINS = "power_dbm=0, noise_dbm=-100"
FLAGS = {
    PLACED: "--channel power-law --exponent 3 --power-dbm 0 --noise-dbm -95",
    HEARD: "--noise-dbm -100 --missing-dbm -105",
    GAINS: "--power-dbm 0 --noise-dbm -100",
    "": "",
}
LOSS = np.array([[0, 60, 95, 97], [60, 0, 96, 98], [95, 96, 0, 61], [97, 98, 61, 0.0]])
TWO_LINKS = np.array([[1e-6, 1e-9], [1e-9, 1e-6]])
BOTH = "name,lat,lon,x,y\na,40.7,-74,0,0\nb,40.70018,-74,0,65600\n"

# The file, the options to start from, the advice to take after each refusal, and how many links fit in the end.
CASES = [
    ("a.csv", BOTH, PLACED, ["columns 0"], 1),
    ("a.csv", BOTH, PLACED, ["columns 1"], 0),
    ("a.csv", "x,y\n8.52361,47.31331\n8.52371,47.31341\n", PLACED, ["columns 0"], 1),
    ("a.csv", "x,y\n0,0\n9,0\n", GAINS, ["channel 0"], 1),
    ("a.csv", "x,y\n0,0\n9,0\n", GAINS, ["channel 1"], 1),
    ("a.csv", "X (m),Easting,y\n0,0,0\n9,9e9,0\n", PLACED, ["columns 0"], 1),
    ("a.csv", "x,y,Power mW\n0,0,1\n9,0,1\n", PLACED, ["columns 0"], 1),
    ("a.csv", "x,y,role\n0,0,router\n9,0,router\n", PLACED, ["columns 0"], 1),
    ("a.csv", "mac,x,y\nff,0,0\nff,9,0\n", PLACED, ["columns 0"], 1),
    ("a.csv", "x\ty\n0\t0\n9,000\t0\n", PLACED, ["decimal 0"], 0),
    ("a.csv", "x\ty\n0\t0\n9,000\t0\n", PLACED, ["decimal 1"], 1),
    ("a.csv", "name,x,y\nZoé,0,0\nb,9,0\n".encode("cp1252"), PLACED, ["encoding 0"], 1),
    ("a.csv", "name\tx\ty\nZoé\t0\t0\nb\t9\t0\n".encode("utf-16"), PLACED, ["encoding 1"], 1),
    ("a.csv", "tx,rx,ch,rssi\na,b,low,-99\na,b,upper band,-60\n", HEARD, ["radio_channel 0"], 1),
    ("a.csv", "tx,rx,rssi\na,b,-60\nc,d,-60\n", GAINS, ["survey_power_dbm 0", "missing_dbm 0"], 2),
    ("a.csv", ",a,b\na,,-60\nb,-99,\n", "", ["rows 1", "noise_dbm 0"], 1),
    ("a.csv", "0,1e-6,1e-10\n1e-6,0,3e-10\n1e-10,3e-10,0\n", "", ["holds 0", "power_dbm 0", "noise_dbm 0"], 1),
    ("a.csv", "0,60,95,97\n60,0,96,98\n95,96,0,61\n97,98,61,0\n", GAINS, ["holds 0"], 2),
    ("a.csv", "1e-6 2e-9\n1e-9 1e-6\n", GAINS + ", between='links'", ["holds 0", "rows 0"], 2),
    ("a.npy", LOSS, GAINS, ["holds 0"], 2),
    ("a.npy", -LOSS, GAINS, ["holds 0"], 2),
    ("a.npy", TWO_LINKS * 1e10, GAINS, ["holds 0", "between 1"], 2),
    ("a.npy", np.sqrt(TWO_LINKS) * 1j, GAINS, ["holds 0", "between 1"], 2),
    ("a.npz", {"H": TWO_LINKS, "G": LOSS, "n": 2}, GAINS, ["variable 0", "between 1"], 2),
    ("a.mat", {"L": np.where(LOSS == 97, np.nan, LOSS)}, GAINS, ["holds 0", "missing_dbm 0"], 2),
    ("a.mat", {"H": np.dstack([TWO_LINKS] * 3)}, GAINS, ["index 0", "between 1"], 2),
    ("a.npz", {"H": np.stack([TWO_LINKS] * 2)}, GAINS, ["index 0", "stack_axis 0", "between 1"], 2),
    ("a.xlsx", {"Site 1": [["x", "y"], [0, 0], [9, 0]], "b": [["x", "y"], [0, 0]]}, PLACED, ["sheet 0"], 1),
]


def write(name, content):
    if isinstance(content, (str, bytes)):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    elif name.endswith(".xlsx"):
        book = openpyxl.Workbook(write_only=True)
        for title, rows in content.items():
            list(map(book.create_sheet(title).append, rows))
        book.save(name)
    else:
        {"npy": np.save, "npz": lambda path, arrays: np.savez(path, **arrays), "mat": scipy.io.savemat}[name[-3:]](
            name, content
        )
    return name


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(name, arguments):
    return eval(f"d2d.read_site({name!r}, {arguments.lstrip(', ')})")


def refusal(name, arguments):
    with pytest.raises(ValueError, match=re.escape(name)) as error:
        read(name, arguments)
    return str(error.value)


def with_level(advice):
    return advice.replace("DBM", "-100" if "noise" in advice else "0")


@pytest.mark.parametrize(("name", "content", "arguments", "steps", "links"), CASES)
def test_advice_works_in_python(name, content, arguments, steps, links):
    write(name, content)
    for option, choice in map(str.split, steps):
        offered = re.findall(rf"\b{option}=(?:\{{.*?\}}|'.*?'|[\w.]+\(.*?\)|[-\w]+)", refusal(name, arguments))
        arguments += ", " + with_level(offered[int(choice)])
    assert d2d.solve(read(name, arguments).max_links(), "greedy").objective == links


@pytest.mark.parametrize(("name", "content", "arguments", "steps", "links"), CASES)
def test_advice_works_as_flags(capsys, name, content, arguments, steps, links):
    start, between, _ = arguments.partition(", between")
    line = f"solve max-links {write(name, content)} {FLAGS[start]} {'--between links' * bool(between)} --json"
    for option, choice in map(str.split, steps):
        assert main(shlex.split(line)) == 2
        message = capsys.readouterr().err.splitlines()[-1]
        assert not re.search(r"\w=|[{}]", message.replace(str({"H": (2, 2), "G": (4, 4), "n": ()}), ""))
        value = {"columns": r"(?: '\w+:.*?'| \w+:\w*)+", "channel": r" \S+ --\S+ [\w.]+"}.get(
            option, r" (?:'.*?'|[-\w]+|.)"
        )
        line += " " + with_level(re.findall(f"--{option.replace('_', '-')}{value}", message)[int(choice)])
    assert main([*shlex.split(line), "--method", "greedy"]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == links


@pytest.mark.parametrize(
    ("name", "content", "arguments", "message"),
    [
        ("a.csv", ",a,b,c\na,,0.95,0.02\nb,0.95,,0.03\nc,0.02,0.03,\n", HEARD, "holds='gain'.*Delivery ratios"),
        ("a.csv", ",a,b\na,,12\nb,12,\n", HEARD, "not usual for received powers"),
        ("a.csv", "tx,rx,rssi\na,b,0.9\nb,a,1e-6\n", HEARD, "row 2, .*not a reading in dBm"),
        ("a.csv", ",60,95\n60,,96\n95,96,\n", GAINS + ", holds='loss_db'", "top left cell"),
        ("a.npy", (100 - LOSS) / 50 - 2 * np.eye(4), GAINS, "holds='gain'.*Delivery ratios"),
        ("a.csv", ",a,b,c\n,,,-60,-70\nb,-61,,\nc,-80,-90\n", HEARD, "each name once"),
        ("a.csv", "tx,rx,rssi\na,gw.,-60\nb,\uff47\uff57,-60\n", HEARD, "has both"),
        ("a.npy", LOSS, GAINS + ", holds='gain'", "holds='loss_db'"),
        ("a.npy", LOSS, GAINS + ", holds='gain_db'", "holds='loss_db'"),
        ("a.npy", -LOSS, GAINS + ", holds='loss_db'", "holds='gain_db'"),
        ("a.npy", TWO_LINKS, GAINS + ", holds='loss_db', between='links'", "holds='gain'"),
        ("a.npy", np.triu(LOSS), GAINS + ", holds='loss_db'", "row 1, column 0 .*: 0 cannot be"),
        ("a.npy", LOSS, GAINS + ", holds='loss_db', between='links'", "between='devices'"),
        ("a.npy", np.ones((3, 2, 2)), GAINS + ", index=3", "holds 3 matrices.*from 0 to 2"),
        ("a.mat", {"H": np.ones((2, 3)), "note": "text"}, GAINS, "none is a square matrix"),
        ("a.csv", "tx,rx,rssi\ns1,GW,-60\ns2,gw,-60\n", HEARD, "'GW' and 'gw'"),
        ("a.csv", "tx,rx,rssi\nnode 1,b,-60\nb,Node_1,-60\n", HEARD, "'Node_1' and 'node 1'"),
        ("a.csv", "tx,rx,rssi\n07,1,-60\n1,7,-60\n", HEARD, "'07' and '7'"),
        ("a.csv", "tx,rx,tx_x,tx_y,rx_x,rx_y\na,GW,5,0,0,0\nb,gw,0,5,0,0\n", PLACED, "'GW' and 'gw'"),
        ("a.xlsx", {"s": [["x", "y", "power"], [0, 0, 1], [9, 0, "=C2+5"]]}, PLACED, "row 3, column 'power': 'a form"),
        ("a.xlsx", {"s": [["name", "x", "y"], ['="a"', 0, 0]]}, PLACED, "row 2, column 'name': 'a formula"),
        ("a.xlsx", {"s": [["n", "a", "b"], ["a", "", "=-60"], ["b", -60]]}, HEARD, "row 2, column 'b': 'a formula"),
        ("a.json", '{\n "nodes": [\n {"id": "a", "x": 1}\n]}', PLACED, "JSON is not read. What is read: .*CSV"),
        ("a.txt", '{\n "nodes": [\n {"id": "a", "x": 1}\n]}', PLACED, "JSON is not read"),
        ("a.txt", '[{"tx": "a", "rx": "b", "rssi": -60}]', HEARD, "JSON is not read"),
        ("a.parquet", b"PAR1\xff", PLACED, "is not read"),
        ("a.txt", "a b -60\nc d -61\nc b -90\n", HEARD, "header is missing"),
        ("a.txt", "1 0 0\n2 10 0\n3 20 5\n", PLACED, "header is missing"),
        ("a.txt", "My survey\n1;2;-60,5\n3;4;-61\n3;2;-90\n1;4;-90\n", HEARD, "header is missing"),
        ("a.txt", "unit x_at y_at\n1 0 0\n2 10 0\n", PLACED, r"\['unit', 'x_at', 'y_at'\].*\{'x': 'HEADING', 'y'"),
        ("a.csv", "Node A,Node B,Mean level\nroof top,yard,-60\n", HEARD, r"\['Node A', 'Node B', 'Mean level'\]"),
    ],
)
def test_refusals(name, content, arguments, message):
    assert re.search(message, refusal(write(name, content), arguments))


def test_python_spelling_is_asked_for():
    with pytest.raises(TypeError, match=r"\{'rssi': 'Level'\}"):
        read(write("a.csv", "tx,rx,Level\na,b,-60\n"), f"{HEARD}, columns='rssi:Level'")
    assert "columns={'rssi': 'HEADING'}" in refusal("a.csv", HEARD)
    assert len(read("a.csv", HEARD + ", columns={'rssi': 'Level'}").network.links) == 1


def test_two_spellings_are_two_devices_once_both_are_listed():
    write("a.csv", "tx,rx,rssi\ns,GW,-60\ns,gw,-60\n")
    write("b.csv", "name,role\ns,\nGW,\ngw,\n")
    assert read("a.csv", f"{HEARD}, devices='b.csv'").network.names == ("s", "GW", "gw")


def test_a_formula_in_a_column_that_is_not_read_does_no_harm():
    write("a.xlsx", {"s": [["x", "y", "cost"], [0, 0, "=A2"], [9, 0, "=A3"]]})
    assert read("a.xlsx", PLACED).network.xy.tolist() == [[0, 0], [9, 0]]


def test_a_pair_that_delivered_nothing_interferes_but_is_no_link():
    write("a.csv", "tx,rx,rssi,PDR (%)\na,b,-60,0%\nc,b,-59,0\nc,b,-59,90\nd,b,-70,\n")
    network = read("a.csv", HEARD).network
    assert list(map(network.link_name, network.links)) == ["c -> b", "d -> b"]
    assert network.received_w(np.array([1]), np.array([0])) == pytest.approx(1e-9)
    assert len(read("a.csv", f"{HEARD}, reciprocal=True").network.links) == 4
    listed = f"{HEARD}, links={write('b.csv', 'tx,rx' + chr(10) + 'a,b')!r}"
    assert re.search("a -> b delivered no packet.*columns={'pdr': None}", refusal("a.csv", listed))
    assert len(read("a.csv", listed + ", columns={'pdr': None}").network.links) == 1
    assert d2d.solve(read(write("c.csv", "tx,rx,rssi,pdr\na,b,-70,0\n"), HEARD).max_links()).objective == 0


@pytest.mark.parametrize(
    "saved",
    [
        '"sender","receiver","sinr_db","margin_db","outage"\n"a","b",50.5,40.5,0.001\n"c","d",50.5,40.5,0.001\n',
        "slot,sender,receiver,sinr_db,margin_db,outage\n0,a,b,50,40,0\n1,a,b,70,60,0\n,c,d,,,\n",
        lambda site: d2d.solve(site.max_links(), "greedy"),
        lambda site: d2d.solve_frame(site.max_links(), [2, 1]),
        lambda site: d2d.Policy(site.min_age(), [0.5, 0.5]),
    ],
)
def test_a_saved_result_gives_its_links_and_no_thresholds(saved):
    write("a.csv", "name,x,y\na,0,0\nb,10,0\nc,500,0\nd,510,0\n")
    write("b.csv", saved if isinstance(saved, str) else "tx,rx\na,b\nc,d\n")
    if callable(saved):
        result = saved(read("a.csv", f"{PLACED}, links='b.csv'"))
        d2d.save(result, "b.csv")
        d2d.save(result, "b.json")
        with pytest.raises(ValueError, match="JSON is not read"):
            read("a.csv", f"{PLACED}, links='b.json'")
    problem = read("a.csv", f"{PLACED}, links='b.csv'").max_links(sinr_db=10, margin_db=3)
    assert (problem.network.links.tolist(), np.max(problem.sinr_db)) == ([[0, 1], [2, 3]], 10)


def test_a_column_headed_sinr_is_a_threshold_unless_it_stands_among_results():
    write("a.csv", "name,x,y\na,0,0\nb,10,0\n")
    listed = f"{PLACED}, links='b.csv'"
    write("b.csv", "tx,rx,sinr_db\na,b,7\n")
    assert read("a.csv", listed).max_links().sinr_db == [7]
    write("b.csv", "tx,rx,sinr_db,rssi\na,b,7,-60\n")
    with pytest.raises(ValueError, match="achieved") as error:
        read("a.csv", listed)
    choices = re.findall("columns={.*?}", str(error.value))
    assert [np.max(read("a.csv", f"{listed}, {choice}").max_links().sinr_db) for choice in choices] == [10, 7]


def test_names_from_addresses_and_coordinates_that_agree():
    write("a.csv", "MAC address,lat,lon,x,y\n0a,40.7,-74,100,0\n0b,40.70018,-74,120,0\n0c,,,0,0\n")
    network = read("a.csv", PLACED).network
    assert (network.names, network.xy[:, 0].tolist()) == (("0a", "0b", "0c"), [100, 120, 0])
    frame, physics = pd.read_csv("a.csv"), {"channel": d2d.PowerLaw(), "power_dbm": 0, "noise_dbm": -95}
    assert d2d.read_site(frame, **physics).network.names == ("0a", "0b", "0c")
    assert d2d.read_site(frame.set_axis(list("uvw")), **physics).network.names == ("u", "v", "w")


def test_no_noise_and_no_more_received_than_sent(capsys):
    write("a.csv", "name,x,y,noise\na,0,0,-inf\nb,0,0,\n")
    site = read("a.csv", "channel=d2d.PowerLaw(3, 40), power_dbm=0, noise_dbm=-np.inf")
    assert site.network.noise_w.tolist() == [0, 0]
    assert site.network.signal_w(np.array([[0, 1]])) <= 1e-3 * (1 + 1e-12)
    for noise in ("--noise-dbm -inf", "--noise-dbm=-inf"):
        line = f"solve max-links {write('a.npy', TWO_LINKS)} --between links --power-dbm -200 {noise} --method greedy"
        assert main([*line.split(), "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["solution"]["sinr_db"] == pytest.approx([30, 30])
