"""Several channels in files, datasets, plots, comparisons and the command line."""

import csv
import json

import numpy as np
import pytest
from channel_oracle import random_site

import d2dopt as d2d
from d2dopt.cli import main
from d2dopt.datasets.recipe import rng_for

SURVEY = "tx,rx,channel,rssi\na,b,11,-60\nc,d,11,-60\nc,b,11,-62\na,b,12,-60\nc,d,12,-61\nc,b,12,-62\ne,f,26,-70\n"
LEVELS = {"noise_dbm": -100, "missing_dbm": -105}


@pytest.fixture
def survey(tmp_path):
    (tmp_path / "survey.csv").write_text(SURVEY)
    return tmp_path / "survey.csv"


def test_a_survey_keeps_its_labels_and_each_channels_gains(survey):
    assert d2d.read_site(survey, radio_channel="all", **LEVELS).network.radio_channels == (11, 12, 26)
    assert set(d2d.solve(d2d.read_site(survey, radio_channel=12, **LEVELS).max_links()).solution.radio_channel) == {12}
    network = d2d.read_site(survey, radio_channel=[12, 11], **LEVELS).network
    assert np.allclose(
        10 * np.log10(network.link_gains([(0, 1), (2, 3)])), [[[-60, -62], [-105, s]] for s in (-61, -60)]
    )
    for wrong in ([11, 13], [], [11, 11]):
        with pytest.raises(ValueError, match="channels"):
            d2d.read_site(survey, radio_channel=wrong, **LEVELS)


def test_a_link_uses_only_channels_on_which_it_was_heard_and_delivered(tmp_path):
    (path := tmp_path / "s.csv").write_text("tx,rx,ch,rssi,pdr\na,b,x,-60,1\na,b,y,-50,0\nc,d,z,-60,1\n")
    problem = d2d.read_site(path, radio_channel="all", noise_dbm=-130, missing_dbm=-90).max_links()
    assert sorted(d2d.conflict_graph(problem)) == [(0, 1, 0), (2, 3, 2)]
    assert d2d.solve(problem).solution.radio_channel.tolist() == ["x", "z"]


def test_the_command_line_reports_saves_and_plots_channels(survey, tmp_path, capsys):
    given = ["solve", "max-links", str(survey), "--noise-dbm=-100", "--missing-dbm=-105", "--radio-channel", "11,12"]
    assert not main([*given, "--out", str(tmp_path / "out.csv"), "--plot", str(tmp_path / "out.png")])
    assert "links on each channel: 11: 1, 12: 1" in capsys.readouterr().out
    with (tmp_path / "out.csv").open() as saved:
        assert {row["radio_channel"] for row in csv.DictReader(saved)} == {"11", "12"}
    random = ["solve", "max-links", "--devices=30", "--cellular-users=2", "--radio-channels=3", "--json"]
    assert not main([*random, "--cellular-channel=2,2"])
    network = d2d.random_cell(30, 0, cellular_users=2).on_channels(3, cellular_channel=2)
    assert json.loads(capsys.readouterr().out)["objective"] == d2d.solve(d2d.MaxLinks(network)).objective


def varied(rng, instance):
    if instance < 5:
        network = random_site(instance).network
    else:
        network = d2d.random_cell(links=6, seed=rng, cellular_users=2, uplink=instance == 5, shadowing_db=3)
        network = network.on_channels([[11], [11, 15]][instance < 7]).faded(fading="rayleigh", seed=rng)
    return d2d.MaxLinks(network, cellular_sinr_db=-20, power_control=bool(instance % 2))


def test_datasets_hold_the_channels_and_resume(tmp_path):
    d2d.datasets.generate(varied, tmp_path, count=7, workers=0, store_gains=True)
    for problem, label in d2d.datasets.generate(varied, tmp_path, count=8, workers=0, store_gains=True):
        made = varied(rng_for(0, label.instance), label.instance)
        assert problem.network.radio_channels == made.network.radio_channels
        assert (problem.network.cellular_channel == made.network.cellular_channel).all()
        results = [d2d.solve(one, lambda _, label=label: label.solution) for one in (problem, made)]
        assert [(one.objective, one.repairs) for one in results] == [(label.objective, ())] * 2
        assert np.allclose(*(one.solution.sinr_db for one in results))


def test_scenarios_take_a_range_of_channels_and_compare_runs_on_them(tmp_path):
    dataset = d2d.datasets.generate("max-links", tmp_path, count=8, links=12, radio_channels=[1, 3], workers=0)
    assert {(len(p.network.radio_channels), label.solution.shape[1]) for p, label in dataset} == {(1, 2), (3, 3)}
    table = d2d.compare([problem for problem, _ in dataset], ["auto"], workers=0)
    assert list(table["objective"]) == [label.objective for _, label in dataset]
