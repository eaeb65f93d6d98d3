"""Schedule a random network, or your own from a file. Every answer is verified."""

import argparse
import json

import d2dopt as d2d
from d2dopt.cli import flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for subcommand in flags.add_kinds(parser).values():
        flags.add(subcommand, "solver", {"method": flags.flag(str, "NAME", "(auto)", default="auto"), **flags.SOLVER})
        flags.add(subcommand, "output", {"json": flags.switch("print the result's fields as JSON")})


def run(args: argparse.Namespace) -> None:
    problem = flags.random_problem(args, args.seed)
    result = d2d.solve(problem, args.method, seed=args.seed, **flags.given(args, flags.SOLVER))
    print(json.dumps(result.to_dict()) if args.json else result)
