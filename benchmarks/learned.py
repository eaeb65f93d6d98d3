"""The learned schedulers beside their controls, after repair and with no local search.

    python -m benchmarks.learned [PART ...] [--controls FOLDER]

The part `dbn` first trains the DBN's variants, which takes a few minutes. They are kept in FOLDER if it is given.
"""

import argparse
import gc
import tempfile
import time
from pathlib import Path

import numpy as np

import d2dopt as d2d
from benchmarks.tables import print_table
from d2dopt import datasets, learned
from d2dopt.learned.draft import most_promising_first

FIRST_SEED = 7_000_000  # No model was trained, validated or chosen on these.

DBN_VARIANTS = {
    "DBN, no pretraining": ({}, {"pretrain_steps": 0}),
    "DBN, 3 x 40": ({"hidden": (40, 40, 40)}, {}),
    "DBN, the paper's input": ({"inputs": "distances"}, {}),
}


def random_scores(problem):
    return np.random.default_rng(len(problem.candidates)).random(len(problem.candidates))


def shortest_first(problem):
    return -problem.terms.sensitivity


def least_load_first(problem):
    """Shares given and received, each capped at 1, plus the cellular share times the number of candidates."""
    terms = problem.terms
    share = np.minimum(problem.shares(terms, terms), 1)
    cellular = problem.cellular_share.sum(axis=0)[terms.links[:, 0]]
    return -(share.sum(axis=0) + share.sum(axis=1) + cellular * len(share)) / terms.weight


def by_load(problem):
    return -np.argsort(most_promising_first(problem))


def input_order(model):
    """The order in which the DBN's input lists the senders, with no network at all."""

    def scores(problem):
        sensitivity = problem.terms.sensitivity
        return -model.encode(problem).slot[problem.candidates[:, 0]] - sensitivity / (2 * sensitivity.max())

    return scores


def cell(devices):
    return lambda seed: d2d.MaxLinks(d2d.random_cell(devices, seed))


def pairs(links, rate=1.0, weight=1.0, sinr_db=0.0, **layout):
    return lambda seed: d2d.MinAge(d2d.random_pairs(links, seed, **layout), rate, weight, sinr_db)


def run(make, count, method, **options):
    """The results on fresh problems, and the mean milliseconds from a new problem to its verified result."""
    d2d.solve(make(0), method, **options | ({"work_limit": 0.01} if "work_limit" in options else {}))
    gc.collect()  # With torch loaded a full collection takes as long as a whole row.
    results, seconds = [], 0.0
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        problem = make(seed)
        began = time.perf_counter()
        results.append(d2d.solve(problem, method, **options))
        seconds += time.perf_counter() - began
    return results, 1e3 * seconds / count


def objectives(results):
    return np.array([result.objective for result in results])


def section(title, header, rows):
    print(f"### {title}\n")
    print_table([header, *rows])


def needs_repair(result):
    """Whether the links scored over one half, one for each sender, fail to fit together."""
    problem, order = result.solution.problem, np.argsort(-result.proposal)
    links = problem.candidates[order[result.proposal[order] > 0.5]]
    return d2d.solve(problem, lambda _: links[np.unique(links[:, 0], return_index=True)[1]]).repaired


def link_table(devices, count, models, targets, solvers=(), work_limit=None):
    """`solvers` holds further rows: a name, how many of the problems to time, a method and its options."""
    reference, reference_ms = run(cell(devices), count, "auto", **({"work_limit": work_limit} if work_limit else {}))
    best = objectives(reference)
    rules = {"Random scores": random_scores, "Shortest first": shortest_first, "Least load first": least_load_first}
    plans = [(name, count, method, {}) for name, method in (models | rules | {"`search`": "search"}).items()]

    def row(name, results, ms):
        found = objectives(results)
        known = best[: len(found)]
        repaired = f"{np.mean(list(map(needs_repair, results))):.0%}" if name.startswith("DBN") else ""
        share, matched = f"{found.sum() / known.sum():.1%}", f"{np.mean(found >= known):.0%}"
        return name, share, targets.get(name, ""), matched, repaired, f"{ms:,.2f}"

    rows = [
        row(name, *run(cell(devices), some, method, **options)) for name, some, method, options in [*plans, *solvers]
    ]
    rows.append(row(f"`auto`, `work_limit={work_limit}`" if work_limit else "`auto`", reference, reference_ms))
    proved = sum(result.status == "optimal" for result in reference)
    section(
        f"{devices} devices: {count} cells, {best.mean():.1f} links each, {proved} proved optimal",
        ["Method", "Share of `auto`'s links", "Target", "Cells level with `auto`", "Raw output repaired", "ms"],
        rows,
    )


def graph_models():
    return {
        "Graph network": learned.pretrained("gnn"),
        "Untrained graph network": learned.LinkNetwork(),
        "The graph network's queue alone": by_load,
    }


def dbn_variants(folder):
    """Trained as the shipped DBN was, on the same dataset, but for what their names say."""
    models = {}
    for number, (name, (shape, options)) in enumerate(DBN_VARIANTS.items()):
        if not (path := folder / f"dbn-{number}.safetensors").exists():
            datasets.generate("max-links", folder / "cells", count=50_000, devices=100, seed=0)
            learned.save(learned.train(learned.DBN(**shape), folder / "cells", **options), path)
        models[name] = learned.load(path)
    return models


def dbn(folder):
    model = learned.pretrained("dbn")
    controls = {"Untrained DBN": learned.DBN(), "The DBN's input order alone": input_order(model)}
    link_table(
        100,
        500,
        {"DBN": model} | dbn_variants(folder) | controls,
        {"DBN": "92%, in a tenth of `milp`'s time"},
        [("`milp`, `strengthen=False` (first 100)", 100, "milp", {"strengthen": False})],
    )


def gnn(_):
    for devices, count, work_limit in (100, 300, None), (200, 100, None), (500, 30, 0.3):
        link_table(devices, count, graph_models(), {"Graph network": "98%"}, work_limit=work_limit)


def beside_controls(make, count, best, more=()):
    """Cells of a table: the share of `best` and the time of the graph network, of `more`, and of the controls."""
    model, *controls = graph_models().values()
    runs = [run(make, count, method) for method in (model, *more, *controls, "greedy", "search")]
    best = best or objectives(runs[-1][0]).sum()
    return [f"{objectives(results).sum() / best:.1%}, {ms:,.1f} ms" for results, ms in runs]


CONTROLS = ["Untrained", "Its queue alone", "`greedy`", "`search`"]


def large(_):
    rows = []
    for devices, count in (1_000, 20), (3_000, 8), (10_000, 2):
        candidates = np.mean([len(cell(devices)(FIRST_SEED + seed).candidates) for seed in range(count)])
        rows.append([f"{devices:,}", str(count), f"{candidates:,.0f}", *beside_controls(cell(devices), count, None)])
    section("Share of `search`'s links", ["Devices", "Cells", "Candidates", "Graph network", *CONTROLS], rows)


def transfer(_):
    rows = []
    for name, devices, layout in [("8 dB shadowing", 200, {"shadowing_db": 8}), ("Seven cells", 1_000, {"cells": 7})]:

        def make(seed, devices=devices, layout=layout):
            return d2d.MaxLinks(d2d.random_cell(devices, seed, **layout))

        tuned = learned.train(learned.pretrained("gnn"), map(make, range(200)), steps=100, learning_rate=0.002)
        best = objectives(run(make, 20, "auto", work_limit=0.2)[0]).sum()
        rows.append(
            [f"{name}, {devices:,} devices", *beside_controls(make, 20, best, [tuned, learned.pretrained("stepwise")])]
        )
    section(
        "Share of `auto`'s links at `work_limit=0.2`",
        ["Case", "As shipped", "Fine-tuned", "`stepwise`", *CONTROLS],
        rows,
    )


def robust(_):
    """The truth is the estimate with 6 dB of shadowing. All methods give the cellular user the same 6 dB of margin."""
    margins, rows = range(7), []
    for name, draw, count in [
        ("50 pairs", lambda seed: d2d.random_pairs(50, seed), 200),
        ("200 pairs", lambda seed: d2d.random_pairs(200, seed), 30),
        ("200 devices", lambda seed: d2d.random_cell(200, seed), 100),
    ]:
        truths = [d2d.MaxLinks(draw(seed).faded(6, seed=seed)) for seed in range(FIRST_SEED, FIRST_SEED + count)]

        def seen(margin_db):
            return {"observe": lambda truth: d2d.MaxLinks(truth.network.mean, 10 + margin_db, cellular_sinr_db=16)}

        methods = {str(margin): ("auto", seen(margin)) for margin in margins}
        models = {"robust": learned.pretrained("robust"), "gnn": learned.pretrained("gnn")}
        models |= {"untrained": learned.LinkNetwork(error_db=6), "queue": by_load}
        methods |= {label: (model, seen(0)) for label, model in models.items()}
        runs = d2d.compare(truths, methods, work_limit=0.05, workers=0)
        found, hurt = (runs.pivot(index="problem", columns="method", values=column) for column in ("objective", "hurt"))
        margin = max(map(str, margins), key=lambda label: found[label].mean())
        lead = (found["robust"] - found[margin]) / found[margin].mean()
        means = [f"{found[label].mean():.2f}" for label in (margin, "0", *models)]
        ahead = f"{lead.mean():+.1%} ± {1.96 * lead.sem():.1%}"
        rows.append([name, f"{margin} dB", *means, ahead, f"{hurt['robust'].mean():.0%}, {hurt[margin].mean():.0%}"])
    header = [
        "Case",
        "Best margin",
        "`auto` with it",
        "`auto` without",
        "`robust`",
        "`gnn`",
        "Untrained",
        "Queue alone",
    ]
    section("Links delivered", [*header, "Lead of `robust`", "User hurt: `robust`, `auto`"], rows)


def rate(_):
    def rates(draw, **settings):
        return lambda seed: d2d.SumRate(draw(seed), **settings)

    def placed(links, **options):
        return rates(lambda seed: d2d.random_pairs(links, seed), snr_gap_db=6, **options)

    def in_cell(seed):
        return d2d.random_cell(seed=seed, links=50)

    rows = []
    for name, make, count, reference in [
        ("50 links", placed(50), 200, "auto"),
        ("500 links", placed(500), 10, "search"),
        ("50 links, 8 dB shadowing", rates(lambda seed: d2d.random_pairs(50, seed, shadowing_db=8)), 30, "search"),
        ("50 links in a cell", rates(in_cell), 30, "search"),
        ("50 links, power control", placed(50, power_control=True), 50, "search"),
        ("500 links, power control", placed(500, power_control=True), 5, "search"),
        (
            "10 Rayleigh links, power control",
            rates(lambda seed: d2d.random_rayleigh(10, seed), power_control=True),
            100,
            "search",
        ),
    ]:
        rival = "wmmse" if make(0).power_control else "fplinq"
        methods = learned.pretrained("rate"), rival, "greedy", learned.RateNetwork(), reference
        runs = [run(make, count, method) for method in methods]
        best, proved = objectives(runs[-1][0]).sum(), sum(result.status == "optimal" for result in runs[-1][0])
        cells = [f"{objectives(results).sum() / best:.1%}, {ms:,.1f} ms" for results, ms in runs[:-1]]
        rows.append([name, str(count), *cells, f"`{reference}`, {proved} proved, {runs[-1][1]:,.1f} ms"])
    section(
        "Share of the sum rate", ["Case", "Layouts", "`rate`", "FPLinQ or WMMSE", "`greedy`", "Untrained", "Of"], rows
    )


def weighted(seed):
    weights = np.random.default_rng([seed, 1]).integers(1, 11, (200, 200))
    return d2d.MaxLinks(d2d.random_cell(200, seed), weights=weights)


def shadowed(seed):
    """Gains with 8 dB of log-normal shadowing, handed over as a matrix."""
    devices = np.arange(80)
    gain = d2d.random_cell(80, seed).paths.between(devices, devices)
    gain *= 10 ** np.random.default_rng([seed, 1]).normal(0, 0.8, gain.shape)
    return d2d.MaxLinks(d2d.Network.from_device_gains(gain, power_dbm=10, noise_dbm=-48))


def regimes(_):
    cases = {
        "200 devices, weights 1 to 10": (weighted, 15),
        "80 devices, measured gains with shadowing": (shadowed, 8),
        "300 given pairs": (lambda seed: d2d.MaxLinks(d2d.random_pairs(300, seed)), 8),
        "150 devices, outage under 10%": (lambda seed: d2d.MaxLinks(d2d.random_cell(150, seed), max_outage=0.1), 15),
    }
    rows = []
    for name, (make, count) in cases.items():
        best = objectives(run(make, count, "auto", work_limit=0.2)[0]).sum()
        rows.append([name, *beside_controls(make, count, best, [learned.pretrained("stepwise")])])
    section(
        "Other regimes: share of `auto` at `work_limit=0.2`", ["Case", "Graph network", "`stepwise`", *CONTROLS], rows
    )


def spatial(_):
    cases = [
        (f"{links} links, rate {rate}", pairs(links, rate), 30, "3%" if rate == 1 else "6%")
        for rate in (1, 0.5, 0.2)
        for links in (100, 300, 500)
    ]
    cases += [(f"300 links, age weight {weight}", pairs(300, 1, weight), 30, "5%") for weight in (0.1, 0.01)]
    cases += [(f"{links} links, rate 0.05", pairs(links, 0.05), 30, "") for links in (100, 300)]
    cases += [(f"300 links, {sinr_db} dB", pairs(300, sinr_db=sinr_db), 30, "5%") for sinr_db in (-5, 5, 10, 15, 20)]
    cases += [
        ("1,000 links", pairs(1_000), 10, ""),
        ("10,000 links, as dense as 300", pairs(10_000, side_m=2_887), 2, ""),
    ]
    methods, rows = [learned.pretrained("spatial"), "aloha", "adaptive_aloha", learned.SpatialScheduler()], []
    for name, make, count, target in cases:
        best, auto_ms = run(make, count, "auto")
        runs = [run(make, count, method) for method in methods]
        over = [f"{objectives(results).sum() / objectives(best).sum() - 1:+,.1%}" for results, _ in runs]
        ours, ms = runs[0]
        repaired = f"{np.mean([result.repaired for result in ours]):.0%}"
        rows.append([name, over[0], target, *over[1:], repaired, f"{ms:.1f}", f"{auto_ms:.1f}"])
    header = ["Case", "Spatial", "Target", "`aloha`", "`adaptive_aloha`", "Untrained"]
    section("Objective over `auto`'s", [*header, "Spatial repaired", "Spatial ms", "`auto` ms"], rows)


def simulated(_):
    """Below arrival rate 1 the objective is a mean-field estimate, which a model might learn to flatter."""
    model, rows = learned.pretrained("spatial"), []
    for links, rate in [(100, 0.5), (100, 0.2), (100, 0.1), (300, 0.2), (300, 0.05), (300, 0.02), (500, 0.03)]:
        ours, best = (
            np.array(
                [d2d.simulate(each.solution.problem, each.solution, slots=20_000, seed=0).mean_age for each in runs]
            )
            for runs in (run(pairs(links, rate), 10, method)[0] for method in (model, "auto"))
        )
        rows.append([str(links), f"{rate:g}", f"{ours.sum() / best.sum() - 1:+.1%}", f"{max(ours / best) - 1:+.1%}"])
    section("Simulated age over that of `auto`'s policy", ["Links", "Arrival rate", "Mean", "Worst of 10"], rows)


def speed(_):
    rows = []
    for name, size, make, count in [
        ("dbn", "100 devices", cell(100), 500),
        ("gnn", "100 devices", cell(100), 200),
        ("gnn", "200 devices", cell(200), 50),
        ("rate", "50 links", lambda seed: d2d.SumRate(d2d.random_pairs(50, seed), snr_gap_db=6), 50),
        ("spatial", "100 links", pairs(100), 200),
        ("spatial", "500 links", pairs(500), 50),
    ]:
        model, times = learned.pretrained(name), []
        for score in (lambda problems, model=model: list(map(model, problems)), model.predict):
            score([make(0)])
            problems = [make(FIRST_SEED + seed) for seed in range(count)]
            began = time.perf_counter()
            score(problems)
            times.append(1e3 * (time.perf_counter() - began) / count)
        plans = [(model, None), ("auto", None), ("auto", model)]
        times += [run(make, count, method, start=start)[1] for method, start in plans]
        rows.append([f"`{name}`", size, *(f"{ms:,.2f}" for ms in times)])
    header = ["Model", "Size", "Scores, one by one", "In a batch", "Verified", "`auto`", "`auto` from the model"]
    section("Milliseconds for each problem", header, rows)


PARTS = {part.__name__: part for part in (dbn, gnn, large, regimes, transfer, robust, rate, spatial, simulated, speed)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--controls", type=Path, metavar="FOLDER")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            PARTS[part](args.controls or Path(scratch))
