"""Time everything: what a newcomer feels, then each feature on a small and a ten times larger input.

``python -m benchmarks [WORD ...]`` runs the features whose names hold one of the words, and the first table if a word
is "newcomer". It needs Linux, d2dopt[benchmark,learned] and an idle machine.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from typing import Any, NamedTuple

from loky import ProcessPoolExecutor

from benchmarks.features import FEATURES, Feature
from benchmarks.tables import print_table

_SHORT_SECONDS, _LONG_SECONDS = 0.1, 1.5  # Repeats go on for the first, and are cut short after the second.


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    stopped: bool = False  # By a time limit.

    @property
    def time(self) -> str:
        digits = 2 if self.seconds < 1e-3 else 1 if self.seconds < 0.01 else 0
        shown = f"{self.seconds:.2f} s" if self.seconds >= 0.1 else f"{1e3 * self.seconds:.{digits}f} ms"
        return shown + " (limit)" * self.stopped

    def cells(self) -> list[str]:
        return [self.time, f"{self.megabytes:,.0f}"]


def run(arguments: list[str], **environment: str) -> Cost:
    """A new interpreter, from start to exit."""
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, *arguments], stdout=output, stderr=output, env=os.environ | environment
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            output.seek(0)
            sys.exit(f"python {' '.join(arguments)} failed:\n{output.read()}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def command(line: str) -> list[str]:
    return ["-m", "d2dopt", *line.split()]


def newcomer() -> Iterator[list[str]]:
    # Linux counts a parent's memory in its child's peak, and these two need less than this process.
    yield ["`import d2dopt`", typical(partial(run, ["-c", "import d2dopt"])).time, "", "0.5 s"]
    yield ["`d2dopt --help`", typical(partial(run, command("--help"))).time, "", "0.5 s"]
    for line in ("solve max-links --devices 100", "solve max-links --devices 300", "solve min-age --links 100"):
        with tempfile.TemporaryDirectory() as cache:
            solve = partial(run, command(line), NUMBA_CACHE_DIR=cache)
            yield [f"`d2dopt {line}`, the very first time", *solve().cells(), "20 s"]
            yield ["The same, once compiled", *typical(solve).cells(), "2 s"]


def call(work: Callable[[Any], Any], given: Any) -> Cost:
    """The clock leaves compilation out."""
    from d2dopt import Status
    from d2dopt.compiled import clock

    began = clock()
    answer = work(given)
    seconds = clock() - began
    stopped = getattr(answer, "status", None) is Status.TIME_LIMIT or not getattr(answer, "proved", True)
    return Cost(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, stopped)


def typical(measure: Callable[[], Cost]) -> Cost:
    """The median of three or more runs, or of fewer if they are slow, with the highest peak of memory."""
    costs: list[Cost] = []
    while sum(cost.seconds for cost in costs) < (_LONG_SECONDS if len(costs) < 3 else _SHORT_SECONDS):
        costs.append(measure())
    return statistics.median_low(costs)._replace(megabytes=max(cost.megabytes for cost in costs))


def calls(work: Callable[[Any], Any], feature: Feature) -> list[Cost]:
    work(feature.prepare(feature.small))  # Imports whatever it needs.
    return [typical(partial(call, work, feature.prepare(size))) for size in feature.sizes]


def in_python(feature: Feature) -> tuple[list[Cost], list[Cost]]:
    """Our costs and the peer's. Ours come first, so that the peer's memory does not count against us."""
    ours = calls(feature.call, feature)
    return ours, calls(feature.peer.call, feature) if feature.peer else []


def rows(feature: Feature) -> Iterator[list[str]]:
    with ProcessPoolExecutor(1) as fresh:  # Peak memory never falls, so each feature needs its own process.
        ours, theirs = fresh.submit(in_python, feature).result()
    for number, size in enumerate(feature.sizes):
        shell = run(command(feature.command.format(size=size))).cells() if feature.command else ["", ""]
        peer = ["", ""]
        if feature.peer:
            ratio = theirs[number].seconds / ours[number].seconds
            peer = [f"{feature.peer.name}, {theirs[number].time}", f"{ratio:,.{2 if ratio < 1 else 1}f}"]
        print(f"{feature.name}, {size:,} {feature.unit}: {ours[number].time}", file=sys.stderr)
        yield ["" if number else feature.name, f"{size:,} {feature.unit}", *ours[number].cells(), *shell, *peer]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    words = [word.lower() for word in parser.parse_args().words]
    chosen = [feature for feature in FEATURES if any(word in feature.name.lower() for word in words or [""])]
    if words and not chosen and "newcomer" not in words:
        parser.error(f"no feature matches; they are {'; '.join(feature.name for feature in FEATURES)}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if not words or "newcomer" in words:
            print_table([["A new process", "Time", "Peak MB", "Target"], *newcomer()])
        if chosen:
            headings = ["Feature", "Input", "Python", "Peak MB", "Command", "Peak MB", "Peer", "Peer over Python"]
            print_table([headings, *(row for feature in chosen for row in rows(feature))])


if __name__ == "__main__":
    main()
