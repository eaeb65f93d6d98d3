"""What the rows hold, and what resuming and extending may and may not do."""

import errno
import json
import os
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import d2dopt as d2d
from d2dopt import datasets
from d2dopt.cli import main

generate = partial(datasets.generate, workers=0, shard_size=10)
small = partial(generate, "max-links", devices=40)


def rows(path):
    return pq.read_table(path / "data").sort_by("instance").to_pylist()


def files(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file() and "lock" not in file.name}


def test_schedules_hold_by_the_columns_alone(tmp_path):
    generate("max-links", tmp_path, count=30, devices=(40, 80), sinr_db=(0, 10), exponent=[3, 4], cellular_users=(0, 2))
    table = pd.read_parquet(tmp_path / "data")
    assert sorted(table["instance"]) == list(range(30))
    assert (table["status"] == "optimal").all()
    assert table["objective"].sum() > 100
    for row in table.itertuples():
        place, users = row.device_x + 1j * row.device_y, row.cellular_x + 1j * row.cellular_y
        tx, listeners = place[row.link_tx], np.concatenate([place[row.link_rx], users])
        heard = 10 ** (row.power_dbm / 10) * abs(listeners[:, None] - tx) ** -row.exponent
        from_base = 10 ** (row.base_power_dbm / 10) * abs(listeners) ** -row.exponent
        signal = np.concatenate([heard.diagonal(), from_base[len(tx) :]])
        sinr_db = 10 * np.log10(signal / (heard.sum(axis=1) + from_base + 10 ** (row.noise_dbm / 10) - signal))
        assert (sinr_db >= np.repeat([row.sinr_db, row.cellular_sinr_db], [len(tx), len(users)])).all()
        assert len({*row.link_tx, *row.link_rx}) == 2 * row.objective == 2 * row.bound
        assert (len(place), len(users)) == (row.devices, row.cellular_users)


def test_ages_follow_from_the_columns_and_the_card(tmp_path):
    generate("min-age", tmp_path, count=6, links=(5, 20), arrival_rate=[0.3, 1], age_weight=[0.5, 1], sinr_db=(-3, 3))
    for row in pd.read_parquet(tmp_path / "data").itertuples():
        distance = abs((row.rx_x + 1j * row.rx_y)[:, None] - (row.tx_x + 1j * row.tx_y)).clip(1)
        wave, heights = 299_792_458 / row.frequency_hz, row.tx_height_m * row.rx_height_m
        beyond = distance / (4 * heights / wave)
        loss = abs(20 * np.log10(wave**2 / (8 * np.pi * heights))) + 6 + np.where(beyond > 1, 40, 20) * np.log10(beyond)
        heard = 10 ** ((row.sinr_db + row.power_dbm - loss) / 10)
        signal = 10 ** ((row.power_dbm + row.direct_gain_db - loss.diagonal()) / 10)
        harm, success = heard / (heard + signal[:, None]) * (1 - np.eye(row.links)), 0
        for _ in range(300):
            activity = row.probability / (1 + row.probability * success * (1 / row.arrival_rate - 1))
            success = np.exp(-(10 ** ((row.sinr_db + row.noise_dbm) / 10)) / signal) * (1 - harm * activity).prod(
                axis=1
            )
        throughput = activity * success
        expected = row.age_weight * np.mean(1 / throughput) + (1 - row.age_weight) / throughput.mean()
        assert row.objective == pytest.approx(expected, rel=1e-7)


def test_ranges_cover_their_ends_with_the_right_spread(tmp_path):
    channels = [d2d.PowerLaw(), d2d.ITU1411()]
    generate("min-age", tmp_path, count=200, links=(1, 3), side_m=datasets.LogUniform(10, 1e5), channel=channels)
    table = pd.read_parquet(tmp_path / "data")
    assert set(table["links"]) == {1, 2, 3}
    assert 10 <= table["side_m"].min() < 300 < table["side_m"].median() < 3000 < table["side_m"].max() <= 1e5
    assert table["exponent"].notna().tolist() == (table["channel"] == "power_law").tolist()
    assert 70 < table["frequency_hz"].count() < 130
    datasets.verify(tmp_path, workers=0)


def test_unproved_labels_are_kept_and_repeat(tmp_path):
    for name in "ab":
        dataset = generate("max-links", tmp_path / name, count=3, devices=400, work_limit=0.002)
    assert dataset.statuses == {"time_limit": 3}
    assert rows(tmp_path / "a") == rows(tmp_path / "b")


def test_rows_depend_on_the_seed_and_not_on_shards_or_the_order_of_arguments(tmp_path):
    small(tmp_path / "a", count=25, sinr_db=(0, 9), power_dbm=(0, 9))
    small(tmp_path / "b", count=25, power_dbm=(0, 9), sinr_db=(0, 9), shard_size=7)
    small(tmp_path / "c", count=25, sinr_db=(0, 9), power_dbm=(0, 9), seed=1)
    assert rows(tmp_path / "a") == rows(tmp_path / "b")
    assert len({row["device_x"][0] for name in "ac" for row in rows(tmp_path / name)}) == 50


def test_extending_a_partial_shard_keeps_every_file(tmp_path):
    small(tmp_path / "whole", count=35)
    small(tmp_path / "grown", count=13)
    (tmp_path / "grown/README.md").write_text("The user's own notes.")
    before = {file: content for file, content in files(tmp_path / "grown").items() if file.suffix != ".json"}
    small(tmp_path / "grown", count=35, shard_size=8, sinr_db=10)
    assert rows(tmp_path / "grown") == rows(tmp_path / "whole")
    assert before.items() <= files(tmp_path / "grown").items()
    assert len(small(tmp_path / "grown", count=5)) == 35
    assert duckdb.sql(f"select count(distinct instance) from '{tmp_path}/grown/data/*.parquet'").fetchall() == [(35,)]


def test_a_deleted_shard_is_made_again_and_a_damaged_one_refused(tmp_path):
    small(tmp_path, count=30)
    before, middle = files(tmp_path), sorted((tmp_path / "data").iterdir())[1]
    middle.write_bytes(b"damaged")
    with pytest.raises(ValueError, match=f"{middle.name} does not match its checksum"):
        small(tmp_path, count=30)
    middle.unlink()
    small(tmp_path, count=2)  # The other files of its shard are not lost for being beyond the count.
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"devices": 41}, {"method": "greedy"}, {"work_limit": 3}, {"tol": 0.1}]
)
def test_another_recipe_is_refused(tmp_path, change):
    small(tmp_path, count=5)
    before = files(tmp_path)
    with pytest.raises(ValueError, match=f"another recipe: its {next(iter(change))} is"):
        small(tmp_path, count=9, **change)
    assert files(tmp_path) == before


def test_a_changed_generator_method_or_release_is_refused(tmp_path):
    def generator(rng):
        return d2d.MaxLinks(d2d.random_cell(60, rng), sinr_db=threshold, weights=weights)

    def method(problem):
        return problem.candidates[:kept]

    threshold, kept, weights = 10, 1, 1
    generate(generator, tmp_path, count=5, method=method)
    extend = partial(generate, generator, tmp_path, count=9, method=method)
    threshold = 11
    with pytest.raises(ValueError, match=r"generator has changed .* another sinr_db"):
        extend()
    threshold, kept = 10, 0
    with pytest.raises(ValueError, match="method has changed"):
        extend()
    kept, weights = 1, None
    with pytest.raises(ValueError, match="another weights"):
        extend()
    weights = 1
    assert len(extend()) == 9
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"library_version": "0.0.1"}))
    with pytest.raises(ValueError, match=r"made by d2dopt 0\.0\.1"):
        extend(count=10)


def test_another_processors_rounding_and_ties_do_not_stop_a_resume(tmp_path, monkeypatch):
    def generator(rng):
        tx = np.vstack([rng.uniform(0, 900, (5, 2)), [(1e-13 * error, 0)]]) * (1 + 4e-16 * error)
        network = d2d.Network.from_pairs(tx, tx + 3, channel=d2d.PowerLaw(), power_dbm=power, noise_dbm=-99, **more)
        return d2d.MaxLinks(network)

    def any_one(problem):
        return problem.candidates[[error]]

    error, power, more = 0, 0, {}
    for method in ("auto", any_one):
        generate(generator, tmp_path / str(callable(method)), count=12, method=method)
    error = 1
    monkeypatch.setitem(d2d.kind_of(d2d.MaxLinks).methods, "auto", lambda problem, _: d2d.Proposal(any_one(problem)))
    for method in ("auto", any_one):
        assert len(generate(generator, tmp_path / str(callable(method)), count=15, method=method)) == 15
    power = 0.01
    with pytest.raises(ValueError, match="another power_dbm"):
        generate(generator, tmp_path / "False", count=20)
    power, more = 0, {"height_m": np.arange(1, 7)}
    with pytest.raises(ValueError, match="another gain"):
        generate(generator, tmp_path / "False", count=20)


def test_a_mask_from_a_labelling_function_is_a_schedule(tmp_path):
    dataset = generate("max-links", tmp_path, count=3, links=11, method=lambda problem: np.arange(11) == 4)
    assert [label.solution.tolist() for _, label in dataset] == [[[4, 15]]] * 3


def test_a_change_of_code_that_the_stored_rows_would_not_show_is_refused(tmp_path):
    generate(lambda rng, instance: d2d.MaxLinks(d2d.random_cell(9 + (instance > 5), rng)), tmp_path, count=3)
    generate(lambda rng, instance: d2d.MaxLinks(d2d.random_cell(9 + (instance > 5), rng)), tmp_path, count=4)
    with pytest.raises(ValueError, match="another recipe: its generator"):
        generate(lambda rng, instance: d2d.MaxLinks(d2d.random_cell(9 + (instance > 6), rng)), tmp_path, count=9)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", "README.md", "data/old.parquet"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(ValueError, match=r"something other than a dataset|not a d2dopt manifest"):
        small(tmp_path, count=5)
    assert set(tmp_path.rglob("*")) == before
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize(("owner", "step"), [(os, "fsync"), (Path, "replace")])
@pytest.mark.parametrize("survived", range(12))
def test_a_full_disk_at_any_step_loses_only_the_shard_in_progress(tmp_path, monkeypatch, owner, step, survived):
    working, calls = getattr(owner, step), iter(range(99))

    def failing(*arguments):
        if next(calls) >= survived:
            raise OSError(errno.ENOSPC, "No space left on device")
        return working(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, failing)
        with pytest.raises(OSError, match="No space"):
            small(tmp_path / "a", count=30)
    if (tmp_path / "a/manifest.json").exists():
        kept = len(datasets.verify(tmp_path / "a", workers=0))
        assert kept == json.loads((tmp_path / "a/manifest.json").read_text())["rows"] >= 10 * (survived >= 4)
    small(tmp_path / "a", count=30, shard_size=4)
    small(tmp_path / "b", count=30)
    assert rows(tmp_path / "a") == rows(tmp_path / "b")
    assert not list(tmp_path.rglob(".d2dopt-*"))


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_rows_in_hand_are_kept_when_the_run_stops(tmp_path, error):
    def generator(rng, instance):
        if instance == 500:
            raise error
        return d2d.MaxLinks(d2d.random_cell(5, rng))

    with pytest.raises(error):
        generate(generator, tmp_path, count=600, shard_size=5000)
    assert 0 < len(datasets.verify(tmp_path)) <= 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "count must be at least 1"),
        ({"count": 10**6}, "shard_size must be at least 20"),
        ({"device": 5}, "no parameter 'device'; its parameters are devices"),
        ({"time_limit": 5}, "no parameter 'time_limit'"),
        ({"devices": (50, 20)}, "devices must run from low to high"),
        ({"devices": (5.5, 20)}, "devices must be an integer"),
        ({"max_outage": (0.1, 1.5)}, "max_outage must be a probability"),
        ({"radius_m": datasets.LogUniform(0, 9)}, "radius_m must be above 0"),
        ({"power_dbm": np.ones(40)}, "generator of your own"),
        ({"channel": np.sqrt}, "generator of your own"),
        ({"method": "best"}, "method must be one of"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "scheduler cannot be combined"),
    ],
)
def test_bad_arguments_leave_no_folder(tmp_path, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        small(tmp_path / "set", **{"count": 5} | arguments)
    assert not (tmp_path / "set").exists()


def test_the_command_matches_the_function(tmp_path, capsys):
    ranges = "--devices 20:40 --noise-dbm -110:-90 --sinr-db -5,5 --radius-m 10:500:log --exponent 3.5"
    assert main([*f"generate max-links {ranges} --count 12 --workers 0 --progress --out".split(), f"{tmp_path}/a"]) == 0
    printed = capsys.readouterr()
    assert "holds 12 rows: 12 optimal" in printed.out
    assert "rows/s" in printed.err
    drawn = {"noise_dbm": (-110, -90), "sinr_db": [-5, 5], "radius_m": datasets.LogUniform(10, 500)}
    small(tmp_path / "b", count=12, devices=(20, 40), exponent=3.5, **drawn)
    assert rows(tmp_path / "a") == rows(tmp_path / "b")
    with pytest.raises(SystemExit):
        main(["generate", "min-age", "--links", "5:", "--count", "1", "--out", str(tmp_path / "c")])
    assert "LOW:HIGH" in capsys.readouterr().err
