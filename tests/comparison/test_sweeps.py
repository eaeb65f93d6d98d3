"""Summaries and figures against a parameter."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import d2dopt as d2d
from d2dopt.cli import main


@pytest.fixture(scope="module")
def table():
    networks = [d2d.random_pairs(links, seed, side_m=200) for links in (25, 8) for seed in range(6)]
    problems = [d2d.MaxLinks(network, sinr_db) for network in networks for sinr_db in (0, 10)]
    metrics = {"senders": lambda _, schedule: len(schedule)}
    return d2d.compare(problems, ["greedy", "auto"], metrics=metrics, workers=0)


def test_each_group_is_summarised_apart(table):
    summary = d2d.summarise(table, "auto", by=["links", "sinr_db"], confidence=0.9)
    assert summary.index.tolist()[:3] == [(8, 0, "greedy"), (8, 0, "auto"), (8, 10, "greedy")]
    own, row = table.query("links == 25 and sinr_db == 10 and method == 'greedy'"), summary.loc[25, 10, "greedy"]
    interval = stats.ttest_1samp(own["ratio"], 1).confidence_interval(0.9)
    assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(list(interval))
    assert row["optimal"] == 0 < row["matched"] == (own["objective"] == own["best"]).sum() < row["problems"] == 6
    assert row["senders"] == row["objective"] == own["objective"].mean()
    assert "devices" not in summary
    assert (table["power_dbm"][0], table["frequency_hz"][0]) == (40, 2.4e9)
    with pytest.raises(ValueError, match=r"such as kind, devices, links, .* got 'size'"):
        d2d.summarise(table, by="size")


def test_the_ratio_to_the_bound_where_nothing_is_proved():
    problem = d2d.MaxLinks(d2d.random_cell(150, 0))
    table, cut_short = (
        d2d.compare(problem, ["greedy", "auto"], work_limit=0, workers=0),
        d2d.solve(problem, work_limit=0),
    )
    assert cut_short.bound > table["best"][0]
    assert d2d.summarise(table)["bound_ratio"].tolist() == (table["objective"] / cut_short.bound).tolist()


def test_the_figure_shows_the_summary(table):
    ax = d2d.plot.sweep(table, "links", "ratio", Figure().subplots(), xscale="log")
    rows = d2d.summarise(table, by="links").xs("greedy", level="method")
    assert ax.lines[0].get_xydata().tolist() == rows["ratio"].reset_index().to_numpy().tolist()
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {*rows["ratio_low"], *rows["ratio_high"]}
    binned = table.assign(size=pd.cut(table["links"], [0, 10, 20, 30]), word=table["links"].map({8: "$^", 25: "b"}))
    assert d2d.plot.sweep(binned, "size", ax=Figure().subplots()).lines[0].get_xdata().tolist() == [5, 25]
    d2d.plot.sweep(binned, "word", ax=Figure().subplots(), by="word").figure.draw_without_rendering()
    with pytest.raises(ValueError, match="column of numbers"):
        d2d.plot.sweep(table, "links", "status")


def test_twelve_methods_differ_in_colour_and_in_dashes(table):
    many = pd.concat([table[::2].assign(method=f"m{number}") for number in range(12)], ignore_index=True)
    for ax in d2d.plot.sweep(many, "links", ax=Figure().subplots()), d2d.plot.performance_profile(many, Figure().gca()):
        assert len({line.get_color() for line in ax.lines}) == 12
        assert len({str(line._unscaled_dash_pattern) for line in ax.lines}) == 12


def test_the_command_sweeps_observes_and_measures(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own_metric.py").write_text("def on(problem, schedule):\n    return len(schedule)\n")
    command = "compare max-links --links 10 --count 2 --workers 0 --shadowing-db 8 --observe mean"
    sweep = f"{command} --metrics own_metric:on --by side-m --values 100 400"
    assert main(f"{sweep} --json --plot sides.png".split()) == 0
    runs = pd.DataFrame(json.loads(capsys.readouterr().out)["runs"]).query("method == 'auto'")
    assert runs[["side_m", "problem"]].to_numpy().tolist() == [[100, 0], [100, 1], [400, 0], [400, 1]]
    assert runs["planned"].iloc[1] == d2d.solve(d2d.MaxLinks(d2d.random_pairs(10, 1, side_m=100))).objective
    assert np.array_equal(runs["on"], runs["planned"])
    assert main(sweep.split()) == 0
    assert "planned" in capsys.readouterr().out
    for wrong, message in {
        "--values 1": "needs --by",
        "--by side_m": "--values",
        "--by links --values 5": "--links",
    }.items():
        assert main(f"{command} {wrong}".split()) == 2
        assert message in capsys.readouterr().err
