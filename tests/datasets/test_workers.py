"""Wherever the work is done, and however it is cut short, the rows are the same."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import psutil
import pyarrow.parquet as pq
import pytest
from dask_cluster import dask_cluster
from distributed import Client

import d2dopt as d2d
from d2dopt import datasets
from d2dopt.cli import main

COUNT = 300
generate = partial(datasets.generate, count=COUNT, shard_size=50)

# It has no __main__ guard, and its generator lives in __main__, as in a notebook.
SCRIPT = """
import os, sys, time
import d2dopt as d2d
from d2dopt import datasets

def generator(rng, instance):
    if instance == 200 and os.environ.get("STALL"):
        time.sleep(600)
    return d2d.MaxLinks(d2d.random_cell(60, rng))

datasets.generate(generator, sys.argv[1], count=300, shard_size=50, workers=int(sys.argv[2]))
"""


def rows(path):
    return pq.read_table(path / "data").sort_by("instance").to_pylist()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return rows(generate("max-links", tmp_path_factory.mktemp("expected"), workers=0).path)


@pytest.mark.parametrize("workers", [1, 2])
def test_processes(tmp_path, expected, workers):
    assert rows(generate("max-links", tmp_path, workers=workers).path) == expected


def test_threads(tmp_path, expected):
    with ThreadPoolExecutor(3) as executor:
        assert rows(generate("max-links", tmp_path, executor=executor).path) == expected
        assert executor.submit(int, "7").result() == 7


def test_a_standard_process_pool_takes_a_lambda(tmp_path, expected):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        dataset = generate(lambda rng: d2d.MaxLinks(d2d.random_cell(100, rng)), tmp_path, executor=executor, workers=1)
    assert [list(row.items())[:8] for row in rows(dataset.path)] == [list(row.items())[:8] for row in expected]


def test_a_dask_cluster_generates_and_compares(tmp_path, expected):
    with dask_cluster(tmp_path) as address:
        arguments = ["--count", str(COUNT), "--scheduler", address, "--out", str(tmp_path / "set")]
        assert main(["generate", "max-links", *arguments]) == 0
        dataset = datasets.verify(tmp_path / "set", scheduler=address)
        table = d2d.compare(dataset.first(3), {"exact": "auto", "none": lambda problem: []}, scheduler=address)
    assert rows(dataset.path) == expected
    assert table["ratio"].tolist() == [1, 0] * 3


def test_a_cluster_that_closes_is_named_and_the_run_can_be_resumed(tmp_path):
    def generator(rng, instance):
        if instance == 5:
            (tmp_path / "reached").touch()
            time.sleep(600)
        return d2d.MaxLinks(d2d.random_cell(9, rng))

    def close_when_reached():
        while not (tmp_path / "reached").exists():
            time.sleep(0.05)
        client.close()

    with dask_cluster(tmp_path) as address, Client(address, set_as_default=False) as client:
        threading.Thread(target=close_when_reached, daemon=True).start()
        with pytest.raises(ConnectionError, match="cluster or its client has closed"):
            generate(generator, tmp_path / "set", method="greedy", scheduler=client)
        with pytest.raises(ConnectionError, match="cluster or its client has closed"):
            d2d.compare([d2d.MaxLinks(d2d.random_cell(9, 0))], "greedy", scheduler=client)
    assert len(generate(generator, tmp_path / "set", method="greedy", count=5, workers=0)) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_workers_leave_no_semaphore_behind_whether_idle_or_busy():
    script = """
import time
from d2dopt.parallel import start_workers

def work(seconds):
    import pyomo.environ  # As milp does. It makes a lock.
    time.sleep(seconds)

for items in [0], [0, 600]:
    with start_workers(work, 1, None, None) as pool:
        futures = [pool.submit(item) for item in items]
        futures[0].result()
        time.sleep(0.1)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr == ""


def test_a_killed_run_resumes_and_a_second_writer_is_refused(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, out = [sys.executable, str(tmp_path / "script.py"), str(tmp_path / "set")], tmp_path / "set"
    with subprocess.Popen([*command, "2"], env=os.environ | {"STALL": "1"}, stderr=subprocess.DEVNULL) as first:
        try:
            while len(list(out.glob("data/*"))) < 12:
                assert first.poll() is None
                time.sleep(0.05)
            with pytest.raises(ValueError, match="another run is writing"):
                generate("max-links", out, workers=0)
            children = psutil.Process(first.pid).children()
        finally:
            first.kill()
    assert len(datasets.verify(out, workers=0)) == 200
    subprocess.run([*command, "0"], check=True)
    whole = generate(lambda rng: d2d.MaxLinks(d2d.random_cell(60, rng)), tmp_path / "whole", workers=0)
    assert rows(out) == rows(whole.path)
    deadline = time.monotonic() + 30
    while any(map(alive, children)):
        assert time.monotonic() < deadline, "a worker outlived its parent"
        time.sleep(0.05)


def test_a_dead_worker_loses_only_its_batch(tmp_path):
    parent = os.getpid()

    def generator(rng, instance):
        if instance == 100 and os.getpid() != parent:
            os._exit(1)
        return d2d.MaxLinks(d2d.random_cell(20, rng))

    with pytest.raises(ChildProcessError, match=r"worker died.*run again to resume"):
        generate(generator, tmp_path, workers=1)
    assert len(datasets.load(tmp_path)) == 100
    generate(generator, tmp_path, workers=0)
    assert len(datasets.verify(tmp_path, workers=0)) == COUNT
