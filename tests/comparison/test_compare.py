import json
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import d2dopt as d2d
from d2dopt import datasets, plot
from d2dopt.cli import main
from d2dopt.comparison import trial

compare = partial(d2d.compare, workers=0)
needs_alarms = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX signals")
CELLS = [d2d.MaxLinks(d2d.random_cell(100, seed)) for seed in range(8)]
PAIRS = [d2d.MinAge(d2d.random_pairs(30, seed)) for seed in range(3)]


def everything(problem):
    return problem.candidates


def test_rows_are_what_solve_gives():
    table = compare(CELLS, ["greedy", "auto", everything])
    assert table["problem"].tolist() == np.repeat(range(8), 3).tolist()
    for row, method in zip(table.itertuples(), ["greedy", "auto", everything] * 8, strict=True):
        result, best = d2d.solve(CELLS[row.problem], method), d2d.solve(CELLS[row.problem]).objective
        assert (row.method, row.status, row.objective) == (result.method, result.status, result.objective)
        assert (row.best, row.ratio, row.repairs, row.error) == (best, result.objective / best, len(result.repairs), "")
    assert table["bound"].notna().tolist() == [False, True, False] * 8


def test_the_best_follows_each_kind_of_problem():
    empty, infeasible = d2d.MaxLinks(d2d.random_cell(1, 0)), d2d.MaxLinks(CELLS[0].network, cellular_sinr_db=200)
    table = compare({"age": PAIRS[0], "empty": empty, "infeasible": infeasible}, ["aloha", "auto"])
    assert table["status"].tolist() == ["feasible", "optimal", "error", "optimal", "error", "infeasible"]
    assert table["ratio"][0] > 1
    assert table["ratio"][1:].fillna(-1).tolist() == [1, -1, 1, -1, -1]
    with pytest.raises(ValueError, match="different kinds"):
        d2d.summarise(table)


def test_a_methods_own_options_win():
    hard = d2d.MaxLinks(d2d.random_cell(150, 0))
    table = compare(hard, {"cut short": "auto", "whole": ("auto", {"work_limit": 50})}, work_limit=0)
    assert table["status"].tolist() == ["time_limit", "optimal"]


def test_a_datasets_labels_count_towards_the_best(tmp_path):
    datasets.generate("max-links", tmp_path, count=30, workers=0)
    test = datasets.load(tmp_path, "test")
    table = compare(test, [everything])
    assert table[["problem", "best"]].to_numpy().tolist() == [[label.instance, label.objective] for _, label in test]
    assert table["ratio"].mean() < 1


def test_failures_are_rows():
    methods = {"raises": lambda _: 1 / 0, "exits": lambda _: sys.exit(3), "nonsense": lambda _: "x", "fine": "greedy"}
    table = compare(iter(CELLS[:2]), methods)
    assert table["status"].tolist() == ["error", "error", "error", "feasible"] * 2
    assert [error.split(":")[0] for error in table["error"][:4]] == ["ZeroDivisionError", "SystemExit", "TypeError", ""]
    assert d2d.summarise(table)["failed"].tolist() == [2, 2, 2, 0]


@needs_alarms
def test_a_function_that_overruns_is_stopped_or_discounted(monkeypatch):
    monkeypatch.setattr(trial, "_FIRST_CALL_SECONDS", 0)
    handler = signal.getsignal(signal.SIGALRM)
    assert compare(CELLS[:1], [lambda _: time.sleep(600)], time_limit=0.01)["status"].tolist() == ["timeout"]
    assert (signal.getsignal(signal.SIGALRM), signal.getitimer(signal.ITIMER_REAL)) == (handler, (0, 0))
    with ThreadPoolExecutor(1) as executor:
        late = compare(CELLS[:1], [lambda _: time.sleep(0.2) or []], time_limit=0.01, executor=executor)
    assert late["status"].tolist() == ["timeout"]


@needs_alarms
def test_crashes_and_hangs_in_a_worker_are_rows(monkeypatch):
    def deaf(problem):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # As in native code, where no handler runs.
        time.sleep(600)

    def impatient(problem):
        trial.NATIVE_SECONDS = trial._FIRST_CALL_SECONDS = 0.1
        return []

    monkeypatch.setattr(sys.modules["d2dopt.comparison.compare"], "NATIVE_SECONDS", 0.1)
    methods = {"crashes": lambda _: os._exit(1), "impatient": impatient, "deaf": (deaf, {"time_limit": 0.01})}
    table = d2d.compare(CELLS[:1], methods | {"fine": "greedy"})
    assert table["status"].tolist() == ["error", "feasible", "timeout", "feasible"]
    assert "worker died" in table["error"][0]


def test_a_run_that_loads_or_compiles_is_repeated():
    kernel, calls = numba.njit(lambda: 1), []

    def method(problem):
        calls.append(len(problem.candidates))
        if len(problem.candidates) == len(CELLS[2].candidates):
            kernel()
        return problem.candidates[: len(calls) > 4]

    d2d.solve(CELLS[0], everything)
    table = compare(CELLS[:3], [method])
    assert calls == [len(CELLS[number].candidates) for number in (0, 0, 1, 2, 2)]
    assert table["objective"].tolist() == [0, 0, 1]


def test_no_method_profits_from_anothers_cache():
    cached = []
    compare(CELLS[:1], ["auto", lambda problem: cached.append("terms" in vars(problem)) or []])
    assert cached == [False, False]


@pytest.mark.parametrize(
    ("problems", "methods", "options", "message"),
    [
        (CELLS, ["gready"], {}, "method must be one of auto"),
        (CELLS, [everything, everything], {}, "two methods are named 'everything'"),
        (CELLS, [("auto", {"timelimit": 1})], {}, "no option 'timelimit'"),
        (CELLS, [], {}, "at least one method"),
        (CELLS, ["auto"], {"time_limit": -1}, "time_limit must be at least 0"),
        (CELLS, [partial(print, threading.Lock())], {}, "cannot be sent to a worker .* workers=0"),
        ([], ["auto"], {}, "at least one problem"),
        ([CELLS[0], CELLS[0].network], ["auto"], {}, "problem 1 must be a MaxLinks, .* got Network"),
    ],
)
def test_mistakes_are_raised_and_not_tabulated(problems, methods, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        d2d.compare(problems, methods, **options)


def test_intervals_are_those_of_a_paired_t_test():
    def patchy(problem):
        assert len(problem.candidates) != len(CELLS[3].candidates)
        return problem.candidates

    table = compare(CELLS, ["auto", "greedy", patchy]).sample(frac=1, random_state=0)
    row = d2d.summarise(table, "greedy", confidence=0.9).loc["patchy"]
    wide = table[table["error"].eq("").groupby(table["problem"]).transform("all")].pivot(
        index="problem", columns="method"
    )
    assert row["paired"] == len(wide) == 8 - row["failed"] < 8
    difference = stats.ttest_rel(wide["objective", "patchy"], wide["objective", "greedy"]).confidence_interval(0.9)
    speedup = stats.ttest_rel(np.log(wide["runtime", "greedy"]), np.log(wide["runtime", "patchy"]))
    assert [row["difference_low"], row["difference_high"]] == pytest.approx(list(difference))
    assert [row["speedup_low"], row["speedup_high"]] == pytest.approx(np.exp(speedup.confidence_interval(0.9)))


def test_infinite_ages_and_single_problems_have_no_interval():
    table = compare(PAIRS, {"auto": "auto", "silent": lambda _: 0.0})
    silent = d2d.summarise(table).loc["silent"]
    assert silent["difference"] == silent["ratio"] == np.inf
    assert np.isnan(silent["difference_low"])
    assert d2d.summarise(table[:2])["speedup_low"].isna().all()


@pytest.mark.parametrize(
    ("by", "first", "second"),
    [("objective", [1, 1, 1], [1 / 3, 2 / 3, 2 / 3]), ("runtime", [2 / 3, 1, 1], [1 / 3] * 2)],
)
def test_profiles_of_a_table_small_enough_to_check_by_hand(by, first, second):
    rows = [(0, 1, 4), (0, 1, 1), (1, 1, 5), (1, 0.5, 1), (2, 1, 3), (2, np.nan, 1), (3, np.nan, 1), (3, np.nan, 1)]
    table = pd.DataFrame(rows, columns=["problem", "ratio", "runtime"])
    table = table.assign(method=["_a", "$b^$"] * 4, status=["feasible"] * 5 + ["error"] + ["infeasible"] * 2)
    ax = plot.performance_profile(table, Figure().subplots(), by=by)
    assert ax.lines[0].get_ydata()[-1] == 1
    assert ax.lines[0].get_ydata() == pytest.approx(first[: len(ax.lines[0].get_ydata())])
    assert ax.lines[1].get_ydata() == pytest.approx(second)
    assert max(line.get_xdata()[-2] for line in ax.lines) == (2 if by == "objective" else 4)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_a", "$b^$"]
    ax.figure.draw_without_rendering()


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "own_rule.py").write_text("def none(problem):\n    return []\n")
    methods = "--methods auto greedy own_rule:none --workers 0"
    assert main(f"compare max-links --count 3 {methods} --json --out runs.csv --plot runs.png".split()) == 0
    printed = json.loads(capsys.readouterr().out)
    assert [run["objective"] for run in printed["runs"][::3]] == [d2d.solve(cell).objective for cell in CELLS[:3]]
    assert [row["ratio"] for row in printed["summary"]][::2] == [1, 0]
    assert pd.read_csv("runs.csv")["objective"].tolist() == [run["objective"] for run in printed["runs"]]
    assert (tmp_path / "runs.png").read_bytes().startswith(b"\x89PNG")

    datasets.generate("min-age", "ages", count=20, links=10, workers=0)
    assert main(["compare", "min-age", "--dataset", "ages", "--split", "test", "--workers", "0"]) == 0
    assert "adaptive_aloha" in capsys.readouterr().out
    for wrong, message in {
        "max-links --dataset ages": "holds min-age problems",
        "min-age --dataset ages --links 5": "--links does not apply",
        "min-age --methods greedy": "--methods must be among auto",
        "min-age --out missing/runs.csv": "there is no folder missing",
    }.items():
        assert main(["compare", *wrong.split()]) == 2
        assert message in capsys.readouterr().err
