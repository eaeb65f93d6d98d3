"""`combine="min"` against SINRs worked out from the readings themselves."""

import itertools

import numpy as np
import pandas as pd
import pytest

import d2dopt as d2d
from d2dopt.cli import main

NOISE_MW = 1e-9
PAIRS = [(0, 1), (2, 3), (4, 5), (6, 7), (1, 2), (5, 3)]


def surveyed(seed, channels=1, **options):
    """A site, and its least and greatest readings in milliwatts as [channel, receiver, sender]."""
    rng = np.random.default_rng(seed)
    dbm = rng.normal(-80, 5, (channels, 8, 8, 1)) + rng.normal(0, 4, (channels, 8, 8, 3))
    for sender, receiver in PAIRS:
        dbm[:, receiver, sender] += 22
    channel, rx, tx, _ = np.indices(dbm.shape).reshape(4, -1)
    table = pd.DataFrame({"tx": tx, "rx": rx, "channel": channel, "rssi": dbm.ravel()})[tx != rx]
    options = {"links": pd.DataFrame(PAIRS, columns=["tx", "rx"]), "radio_channel": "all", "combine": "min"} | options
    site = d2d.read_site(table.sample(frac=1, random_state=0), noise_dbm=-90, **options)
    return site, 10 ** (dbm.min(axis=3) / 10), 10 ** (dbm.max(axis=3) / 10)


def sinr(least, most, links, share=1.0):
    tx, rx = np.reshape(links, (-1, 2)).astype(int).T
    return least[rx, tx] * share / ((most[np.ix_(rx, tx)] * (1 - np.eye(len(tx))) * share).sum(axis=1) + NOISE_MW)


def slots():
    subsets = (own for count in range(5) for own in itertools.combinations(PAIRS, count))
    return [own for own in subsets if len(set(np.ravel(own))) == 2 * len(own)]


def test_every_problem_takes_the_least_signal_and_the_most_interference(seeds):
    for seed in seeds(4):
        site, [least], [most] = surveyed(seed)
        working = [own for own in slots() if (sinr(least, most, own) >= 10).all()]
        for method in ("auto", "milp"):
            schedule = d2d.solve(site.max_links(10), method).solution
            assert len(schedule.links) == max(map(len, working))
            assert 10 ** (schedule.sinr_db / 10) == pytest.approx(sinr(least, most, schedule.links))
        powered = d2d.solve(site.max_links(10, power_control=True)).solution
        assert (sinr(least, most, powered.links, powered.power_share) >= 10).all()

        rates = [np.log2(1 + sinr(least, most, own)).sum() for own in slots()]
        assert d2d.solve(site.sum_rate()).objective == pytest.approx(max(rates))

        rows = d2d.solve(d2d.MinFrame(site.max_links(10))).solution.assignments
        assert all((sinr(least, most, rows[rows[:, 0] == slot, 1:3]) >= 10).all() for slot in rows[:, 0])

        tx, rx = np.transpose(PAIRS[:5])
        problem = surveyed(seed, links=pd.DataFrame({"tx": tx, "rx": rx}))[0].min_age(10)
        spared = 1 / (1 + 10 * most[np.ix_(rx, tx)] * (1 - np.eye(5)) / least[rx, tx, None]) * (rx[:, None] != tx)
        success = np.exp(-10 * NOISE_MW / least[rx, tx]) * (0.5 + 0.5 * spared).prod(axis=1)
        assert d2d.Policy(problem, 0.5).success == pytest.approx(success)


def test_when_every_pair_is_a_link(seeds):
    for seed in seeds(3):
        site, [least], [most] = surveyed(seed, links=None)
        working, best = [()], 0
        while working := [
            (*own, link)
            for own in working
            for link in itertools.permutations(range(8), 2)
            if (not own or link > own[-1]) and not set(link) & set(np.ravel(own))
            if (sinr(least, most, (*own, link)) >= 10**0.5).all()
        ]:
            best += 1
        free = d2d.Network.from_device_gains(most, signal_gain=least, power_dbm=0, noise_dbm=-90)
        for network in (site.network, free):
            result = d2d.solve(d2d.MaxLinks(network, sinr_db=5))
            assert (result.objective, result.bound) == (best, best)


def test_each_channel_has_its_own_worst_case_and_a_dataset_keeps_it(tmp_path):
    site, least, most = surveyed(0, channels=2)
    dataset = d2d.datasets.generate(lambda rng: site.max_links(15), tmp_path / "data", count=1, workers=0)
    [(stored, _)] = dataset
    for network, channel in itertools.product((site.network, stored.network), range(2)):
        one, (tx, rx) = network.on_channel(channel), np.transpose(PAIRS)
        assert 1e3 * one.signal_w(np.array(PAIRS)) == pytest.approx(least[channel, rx, tx], rel=1e-9, abs=0)
        heard_mw = 1e3 * one.received_w(rx, tx)
        assert heard_mw == pytest.approx(most[channel][np.ix_(rx, tx)] * (rx[:, None] != tx), rel=1e-9, abs=0)
    schedule = d2d.solve(stored).solution
    for channel in range(2):
        assert (sinr(least[channel], most[channel], schedule.links[schedule.radio_channel == channel]) >= 10**1.5).all()


def test_the_opposite_direction_other_powers_and_a_pair_that_was_lost():
    readings = pd.DataFrame({"tx": list("aacc"), "rx": list("bbbb"), "rssi": [-60, -70, -80, -np.inf]})
    devices = pd.DataFrame({"name": list("cba"), "power": 5})
    options = {"noise_dbm": -100, "missing_dbm": -105, "survey_power_dbm": 0, "reciprocal": True}
    network = d2d.read_site(readings, devices=devices, combine="min", **options).network
    assert sorted(map(network.link_name, network.links)) == ["a -> b", "b -> a"]
    assert 10 * np.log10(network.signal_w(network.links)) + 30 == pytest.approx([-65, -65])
    assert 10 * np.log10(network.received_w(np.array([0, 2]), np.array([1])))[:, 0] + 30 == pytest.approx([-75, -55])


@pytest.mark.parametrize("uplink", [False, True])
def test_cellular_links_have_a_worst_case_too(uplink):
    def read(other_dbm):
        rows = [("a", "b", -50), ("m", "u", -60), ("m", "u", -66), ("n", "u", -90), ("n", "u", other_dbm)]
        rows += [("n", "v", -50), ("m", "b", -95), ("m", "b", -85), ("u", "b", -95), ("u", "b", -85)]
        roles = ["device"] * 2 + ["base station"] * 2 + ["cellular user"] * 2
        options = {"devices": pd.DataFrame({"name": list("abmnuv"), "role": roles}), "uplink": uplink, "combine": "min"}
        readings = pd.DataFrame(rows, columns=["tx", "rx", "rssi"])
        return d2d.read_site(readings, noise_dbm=-100, missing_dbm=-200, reciprocal=True, **options).network.cellular

    cell = read(-80)
    levels = [*cell.signal_w, cell.interference_w.max(), cell.at_devices_w[1].max()]
    assert 10 * np.log10(levels) + 30 == pytest.approx([-66, -50, -80, -85])
    with pytest.raises(ValueError, match="no base station is always the strongest for 'u'"):
        read(-63)


def test_the_command_line(tmp_path, capsys):
    (survey := tmp_path / "survey.csv").write_text("tx,rx,rssi\na,b,-60\na,b,-62\nc,d,-60\nc,b,-90\nc,b,-65\n")
    flags = ["--noise-dbm", "-100", "--missing-dbm", "-105", "--combine", "min", "--sinr-db", "2"]
    assert main(["solve", "max-links", str(survey), *flags]) == 0
    shown = capsys.readouterr().out
    assert "least signal and most interference" in shown
    [sinr_db] = [row[2] for row in map(str.split, shown.splitlines()) if row[:2] == ["a", "b"]]
    assert float(sinr_db) == pytest.approx(3, abs=0.01)
