import csv
import json

import pandas as pd
import pytest

import d2dopt as d2d

NAMES = ["=1+1", "$x$", "@Zoé", "a;=2", "far", "-away"]
DEVICES = pd.DataFrame({"name": NAMES, "x": [0, 10, 500, 510, 1e4, 1e6], "y": 0})
PHYSICS = {"channel": d2d.PowerLaw(), "power_dbm": 0, "noise_dbm": -100}


def site(pairs):
    return d2d.read_site(DEVICES, links=pd.DataFrame({"tx": NAMES[::2], "rx": NAMES[1::2]})[:pairs], **PHYSICS)


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_names_stay_text_and_read_back(tmp_path):
    result = d2d.solve(site(3).max_links(), "greedy")
    d2d.save(result, tmp_path / "a.csv")
    rows = rows_of(tmp_path / "a.csv")
    assert [(row["sender"], row["receiver"]) for row in rows] == [("'=1+1", "$x$"), ("'@Zoé", "a;=2")]
    assert [float(row["outage"]) for row in rows] == result.solution.outage.tolist()
    again = d2d.read_site(DEVICES, links=tmp_path / "a.csv", **PHYSICS)
    assert again.network.links.tolist() == result.solution.links.tolist()
    d2d.save(result, tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == result.to_dict()


def test_policies_and_frames(tmp_path):
    policy = d2d.Policy(site(2).min_age(), [0.5, 0])
    d2d.save(policy, tmp_path / "a.csv")
    assert [(row["probability"], row["age"] == "inf") for row in rows_of(tmp_path / "a.csv")] == [
        ("0.5", False),
        ("0.0", True),
    ]
    d2d.save(d2d.solve_frame(site(3).max_links(), [2, 1, 1]), tmp_path / "a.csv")
    slots = [(row["slot"], row["sender"]) for row in rows_of(tmp_path / "a.csv")]
    assert slots == [("", "far"), ("0", "'=1+1"), ("0", "'@Zoé"), ("1", "'=1+1")]


def test_a_failed_save_leaves_nothing(tmp_path):
    result = d2d.solve(site(1).max_links(), "greedy")
    (tmp_path / "folder.csv").mkdir()
    for name, error in [("a.txt", ValueError), ("folder.csv", OSError), ("none/a.csv", FileNotFoundError)]:
        with pytest.raises(error, match=name):
            d2d.save(result, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]
