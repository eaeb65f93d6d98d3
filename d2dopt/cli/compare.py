"""Run several methods on the same problems, and summarise their results and times."""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import d2dopt as d2d
from d2dopt import datasets
from d2dopt.atomic import replacing
from d2dopt.catalogue.entries import ProblemKind, loaded
from d2dopt.cli import flags, networks
from d2dopt.cli.flags import Flags, flag, switch
from d2dopt.cli.generate import WORKERS

_DEFAULT_COUNT = 20

_PROBLEMS: Flags = {
    "count": flag(int, "N", f"how many problems: {_DEFAULT_COUNT} random ones from --seed up, or all of a dataset"),
    "dataset": flag(str, "DIR", "take the problems from a dataset, whose labels count towards the best"),
    "split": flag(str, "NAME", "only the dataset's train, validation or test rows"),
}
_METHODS: Flags = {
    "methods": flag(str, "METHOD", "names, shipped models, .safetensors files or MODULE:FUNCTION", nargs="+"),
    "baseline": flag(str, "METHOD", "what the others are measured against (the first)"),
}
_WORKERS: Flags = WORKERS | {"workers": flag(int, "N", "how many processes to start (1)")}
_OUTPUT: Flags = {
    "out": flag(Path, "FILE", "save a row for each problem and method, as .csv"),
    "plot": flag(Path, "FILE", "save the performance profiles, as .png, .pdf or .svg"),
    "json": switch("print the rows and the summary as JSON"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for kind, subcommand in flags.add_subcommands(parser, __doc__).items():
        flags.add(subcommand, "random networks (the paper's setting by default)", networks.ALL | flags.SEED)
        flags.add(subcommand, "problem", flags.of(kind.all_parameters))
        flags.add(subcommand, "problems", _PROBLEMS)
        flags.add(subcommand, "methods", _METHODS | flags.SOLVER)
        flags.add(subcommand, "workers", _WORKERS)
        flags.add(subcommand, "output", _OUTPUT)


def run(args: argparse.Namespace) -> None:
    names = args.methods or list(args.kind.baselines)
    _check(args, names)
    methods = {name: _method(name, args.kind) for name in names}
    table = d2d.compare(_problems(args), methods, seed=args.seed, **flags.given(args, flags.SOLVER | _WORKERS))
    summary = d2d.summarise(table, args.baseline)
    if args.json:
        from d2dopt.solvers.result import plain

        print(
            json.dumps(plain({"runs": table.to_dict("records"), "summary": summary.reset_index().to_dict("records")}))
        )
    else:
        print(_report(summary, args.baseline or names[0]))
    for run in table[table["error"] != ""].drop_duplicates("method").itertuples():
        print(f"d2dopt: {run.method} first failed on problem {run.problem}: {run.error}", file=sys.stderr)
    if args.out:
        from d2dopt.files.save import save_table

        save_table(table.columns, table.astype(object).where(table.notna(), None).to_numpy().tolist(), args.out)
    if args.plot:
        _draw(table, args.plot)


def _check(args: argparse.Namespace, names: list[str]) -> None:
    """All that could go wrong after the runs, before them."""
    if args.count is not None and args.count < 1:
        raise ValueError(f"count must be at least 1, got {args.count}")
    if args.baseline not in (None, *names):
        raise ValueError(f"baseline must be one of {', '.join(names)}, got {args.baseline!r}")
    if args.out:
        flags.require_output("out", args.out, (".csv",))
    if args.plot:
        flags.require_output("plot", args.plot, flags.PICTURES)
        importlib.import_module("d2dopt.plot")


def _problems(args: argparse.Namespace) -> Any:
    kind, settings = args.kind, flags.given(args, flags.of(args.kind.all_parameters))
    if args.dataset is None:
        if args.split is not None:
            raise ValueError("--split needs --dataset")
        seeds = range(args.seed, args.seed + (args.count or _DEFAULT_COUNT))
        return {seed: kind.build(networks.random_network(args, seed), settings) for seed in seeds}
    flags.refuse(flags.given(args, networks.ALL) | settings, "a dataset, whose rows hold their own")
    dataset = datasets.load(args.dataset, args.split, problem=loaded(kind.problem))
    return dataset if args.count is None else dataset.first(args.count)


def _method(text: str, kind: ProblemKind) -> Any:
    if text in kind.methods:
        return text
    if text in kind.models or text.endswith(".safetensors"):
        from d2dopt import learned

        return learned.pretrained(text) if text in kind.models else learned.load(text)
    module, colon, function = text.partition(":")
    if not colon:
        known = ", ".join([*kind.methods, *kind.models])
        raise ValueError(f"methods must be among {known}, .safetensors files or MODULE:FUNCTION, got {text!r}")
    sys.path.append(str(Path.cwd()))
    if not callable(found := getattr(importlib.import_module(module.removesuffix(".py")), function, None)):
        raise ValueError(f"{module} has no function {function!r}")
    return found


def _report(summary: Any, baseline: str) -> str:
    def interval(name: str, form: str) -> list[str]:
        rows = summary[[name, f"{name}_low", f"{name}_high"]].to_numpy().tolist()
        return [f"{mean:{form}} [{low:{form}}, {high:{form}}]" for mean, low, high in rows]

    shown = summary[["failed", "optimal", "repaired", "objective", "ratio"]].assign(
        ms=1e3 * summary["runtime"], difference=interval("difference", "+.3g"), speedup=interval("speedup", ".3g")
    )
    return (
        f"{shown.rename_axis(None).to_string(float_format='{:.4g}'.format)}\n"
        f"{summary['problems'].iloc[0]:,} problems: mean objective and ratio to the best, median time, "
        f"and paired 95% intervals against {baseline}"
    )


def _draw(table: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    from d2dopt import plot

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for ax, by in zip(figure.subplots(1, 2), ("objective", "runtime"), strict=True):
        plot.performance_profile(table, ax, by=by)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
