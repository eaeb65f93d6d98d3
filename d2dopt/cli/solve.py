"""Schedule a random network, or your own from a file. Every answer is verified."""

import argparse
import json
from pathlib import Path
from typing import Any

import d2dopt as d2d
from d2dopt.atomic import replacing
from d2dopt.cli import flags, source, summary
from d2dopt.cli.flags import Flags, flag, switch

_PAIR: dict[str, Any] = {"type": str, "metavar": ("SENDER", "RECEIVER"), "nargs": 2, "action": "append"}
_FIELD: Flags = {
    "required": {**_PAIR, "help": "a link that must be on, by its devices' names; may be repeated"},
    "frame": switch("find the shortest sequence of slots that serves every link, in place of one slot"),
    "demand": flag(int, "SLOTS", "with --frame: the slots that each link needs (the table's, or 1)"),
}
_METHODS = {"max-links": "auto, milp, search or greedy", "min-age": "auto, iterative, aloha or adaptive_aloha"}
_MODELS = {"max-links": "gnn, dbn", "min-age": "spatial"}
_OUTPUT: Flags = {
    "json": switch("print the result's fields as JSON"),
    "out": flag(Path, "FILE", "save the result as .json or .csv; may be repeated", action="append"),
    "plot": flag(Path, "FILE", "draw the result as .png, .svg or .pdf"),
}
_EXPLAIN: Flags = {
    "explain": switch("say why each link is off"),
    "why_off": {**_PAIR, "help": "say why this link is off; may be repeated"},
}
_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".eps")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, subcommand in flags.add_subcommands(parser).items():
        one_slot = name == "max-links"
        source.add_arguments(subcommand)
        flags.add(subcommand, "problem", flags.KINDS[name].problem | (_FIELD if one_slot else {}))
        flags.add(subcommand, "solver", _choice(name) | flags.SOLVER)
        flags.add(subcommand, "output", _OUTPUT | (_EXPLAIN if one_slot else {}))
        subcommand.set_defaults(**dict.fromkeys(_FIELD | _EXPLAIN))


def run(args: argparse.Namespace) -> None:
    from d2dopt.solvers.result import plain

    _check_outputs(args)
    site = source.load_site(args)
    settings = flags.given(args, flags.KINDS[args.kind].problem)
    problem: Any
    if args.kind == "max-links":
        problem = site.max_links(required=args.required or (), **settings)
    else:
        problem = site.min_age(**settings)
    asked = [site.network.link(*ends) for ends in args.why_off or ()]
    if asked:
        d2d.explain(d2d.Schedule(problem, problem.required_links[:0]), asked)  # Fails now, and not after the solve.
    result = _solve_frame(args, site, problem) if args.frame else _solve(args, problem)

    for path in args.out or ():
        d2d.save(result, path)
    if args.plot:
        _draw(site, result, args.plot)
    reasons = None
    if (args.explain or asked) and not result.infeasibility:
        reasons = d2d.explain(result, None if args.explain else asked)
    if args.json:
        print(json.dumps(result.to_dict() | ({} if reasons is None else {"explanations": plain(reasons)})))
    else:
        print(*summary.lines(site, result), *(["", *reasons] if reasons else []), sep="\n")


def _choice(kind: str) -> Flags:
    return {
        "method": flag(str, "NAME", f"{_METHODS[kind]} (auto)"),
        "model": flag(str, "NAME|FILE", f"{_MODELS[kind]} or a trained model's file; with --method, its start"),
    }


def _solve(args: argparse.Namespace, problem: Any) -> Any:
    if args.demand is not None:
        raise ValueError("--demand needs --frame")
    method, options = args.method or "auto", flags.given(args, flags.SOLVER)
    if args.model is not None:
        from d2dopt import learned

        is_file = bool(Path(args.model).suffix) or Path(args.model).is_file()
        model = learned.load(args.model) if is_file else learned.pretrained(args.model)
        method, options["start"] = (method, model) if args.method else (model, None)
    return d2d.solve(problem, method, seed=args.seed, **options)


def _solve_frame(args: argparse.Namespace, site: "d2d.Site", problem: Any) -> Any:
    for name in ("method", "model", "tol", "threads", *_EXPLAIN):
        if getattr(args, name) is not None:
            raise ValueError(f"{flags.spelt(name)} does not apply to --frame")
    if args.demand is not None and site.demand is not None:
        raise ValueError("the table gives each link's demand: leave out --demand, or ignore it with --columns demand:")
    demand = site.demand if args.demand is None else args.demand
    return d2d.solve_frame(problem, demand, seed=args.seed, **flags.given(args, flags.SOLVER))


def _check_outputs(args: argparse.Namespace) -> None:
    """Before the solve, so that no result is lost to a mistyped name, and no input to a result."""
    from d2dopt.files.save import SUFFIXES

    outputs = [("--out", path, SUFFIXES) for path in args.out or ()]
    for name, path, suffixes in [*outputs, *([("--plot", args.plot, _PICTURES)] if args.plot else [])]:
        if path.suffix.lower() not in suffixes:
            raise ValueError(f"{name} must end in one of {', '.join(suffixes)}, got {str(path)!r}")
        if not path.parent.is_dir():
            raise ValueError(f"{name} {path}: there is no folder {path.parent}")
        if path.exists() and any(path.samefile(read) for read in source.input_files(args)):
            raise ValueError(f"{name} {path} would overwrite the input")


def _draw(site: "d2d.Site", result: Any, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 7), layout="constrained")
    if result.infeasibility:
        d2d.plot.network(site.network, figure.subplots())
    elif isinstance(result, d2d.Frame):
        d2d.plot.frame(result, figure.subplots())
    else:
        draw = d2d.plot.policy if isinstance(result.solution, d2d.Policy) else d2d.plot.network
        draw(result, figure.subplots())
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150, bbox_inches="tight")
