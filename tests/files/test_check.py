"""Saved schedules and frames against new gains."""

import csv
import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from mesh_oracle import LABELS, random_mesh

import d2dopt as d2d
from d2dopt.cli import main

FORMS = [("saved.json", False), ("saved.csv", False), ("cells.csv", True)]
LEVELS = "--noise-dbm -100 --missing-dbm -110"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def failing_groups(mesh, table):
    """The (slot, channel) pairs on which the oracle hears something fail."""
    groups = {}
    for cells in zip(*table.values(), strict=True):
        if (row := dict(zip(table, cells, strict=True))).get("slot", 0) is not None:
            groups.setdefault((row.get("slot", 0), row.get("offset", row.get("radio_channel", LABELS[0]))), []).append(
                row
            )
    return {
        slot
        for (slot, lane), rows in groups.items()
        for channel in (mesh.lanes if "offset" in table else [LABELS.index(lane)])
        if not mesh.heard_both_ways(
            channel,
            [(row["sender"], row["receiver"]) for row in rows],
            [10 ** (row.get("power_dbm", 30) / 10 - 3) for row in rows],
        )
    }


def test_every_saved_form_fails_where_the_oracle_does(seeds):
    failed = passed = 0
    for seed in seeds(16):
        mesh = random_mesh(seed, 12, max_outage=None, margin_db=0.0)
        problem = mesh.problem() if seed % 4 == 0 else d2d.MinFrame(mesh.problem(), gateway=0, hopping=mesh.hopping)
        result = d2d.solve(problem, "greedy")
        later = replace(mesh, gain=mesh.gain * 10 ** np.random.default_rng(seed).normal(0, 0.3, mesh.gain.shape))
        expected = failing_groups(later, result.solution.table())
        for name, by_device in FORMS:
            d2d.save(result, name, by_device=by_device)
            assert d2d.check(name, mesh.problem().network, cellular_sinr_db=mesh.sinr_db).passed
            audit = d2d.check(name, later.problem().network, cellular_sinr_db=mesh.sinr_db)
            assert {failure.slot for failure in audit.failures} == expected
            assert audit.unserved == len(getattr(result.solution, "unserved", ()))
        failed, passed = failed + len(expected), passed + audit.transmissions - len(audit.failures)
    assert min(failed, passed) > 10


def survey(name, **levels):
    levels = {"a_b": -60, "b_a": -60, "b_gw": -70, "gw_b": -70} | levels
    rows = [
        f"{pair.replace('_', ',')},{channel},{dbm - (channel == 20)}"
        for pair, dbm in levels.items()
        if dbm
        for channel in (15, 20)
    ]
    Path(name).write_text("\n".join(["tx,rx,channel,rssi", *rows]).replace("a,", "=a,"))


def test_from_a_survey_to_the_devices_and_back(capsys):
    def run(line):
        return main(shlex.split(f"{line} {LEVELS}")), *capsys.readouterr()

    survey("old.csv")
    solve = "solve min-frame old.csv --radio-channel all --two-way --hopping --gateway gw --sinr-db 20"
    assert run(f"{solve} --out frame.json --by-device cells.csv --plot frame.png")[0] == 0
    cells = list(csv.DictReader(Path("cells.csv").read_text().splitlines()))
    assert list(cells[0])[:5] == ["device", "slot", "offset", "action", "neighbour"]
    assert [row["device"] for row in cells] == ["'=a", "b", "b", "b", "gw", "gw"]
    assert [row["slot"] for row in cells if row["device"] == "b"] == ["0", "1", "2"]
    survey("weak.csv", b_a=-82)
    survey("gone.csv", a_b=None, b_a=None)
    for saved in ("frame.json", "cells.csv"):
        assert run(f"check {saved} old.csv")[:2] == (0, "all 3 transmissions hold, with a least margin of 9.0 dB\n")
        status, out, _ = run(f"check {saved} weak.csv --json")
        (failure,) = json.loads(out)["failures"]
        assert (status, failure["sender"], failure["what"], failure["radio_channel"]) == (
            1,
            "=a",
            "acknowledgement",
            20,
        )
        assert failure["short_db"] == pytest.approx(3)
        assert run(f"check {saved} old.csv --margin-db 10")[0] == 1
        assert "=a is not in the survey" in run(f"check {saved} gone.csv")[1]
        assert "uses channel 20" in run(f"check {saved} old.csv --radio-channel 15")[2]
    assert run(solve.replace("20", "35"))[1].startswith("warning: 2 of 2 flows unserved")


def test_a_level_that_is_only_assumed_carries_nothing():
    Path("old.csv").write_text("tx,rx,rssi,pdr\na,b,-40,1\nb,a,-40,1\nc,d,-40,1\ne,f,-40,1\nf,e,-40,0\n")
    Path("new.csv").write_text("tx,rx,rssi\nb,a,-40\n")
    old, new = (d2d.read_site(name, noise_dbm=-130, missing_dbm=-100) for name in ("old.csv", "new.csv"))
    assert old.max_links(two_way=True).candidates.tolist() == [[0, 1], [1, 0]]
    d2d.save(d2d.solve(old.max_links(), lambda _: [(0, 1)]), "saved.json")
    assert "a -> b, data: no signal" in str(d2d.check("saved.json", new))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("saved.json", "[1, 2]", "not a schedule"),
        ("saved.json", "{", "not a schedule"),
        ("saved.csv", "tx,rx,rssi\na,b,-60\n", "not a schedule"),
        ("saved.csv", "sender,receiver,sinr_db\n0,2,20\n", "pass sinr_db"),
        ("saved.csv", "sender,receiver,sinr_db,margin_db\n0,2,20,1\n0,3,20,1\n", "one radio"),
    ],
)
def test_other_files_are_refused(name, text, words):
    Path(name).write_text(text)
    with pytest.raises(ValueError, match=words):
        d2d.check(name, d2d.random_pairs(2, seed=0))
