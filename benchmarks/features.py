"""What ``python -m benchmarks`` times: each feature as a Python call, as a command, and by its peer."""

import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import d2dopt as d2d

SEED = 31_000


class Peer(NamedTuple):
    name: str
    call: Callable[[Any], object]


class Feature(NamedTuple):
    """`prepare` turns a size into the input of `call` and of the peer. It is not timed, and may write files."""

    name: str
    small: int
    unit: str
    call: Callable[[Any], object]
    command: str = ""
    peer: Peer | None = None
    prepare: Callable[[int], Any] = int

    @property
    def sizes(self) -> tuple[int, int]:
        return self.small, 10 * self.small


def cell(devices: int) -> d2d.MaxLinks:
    return d2d.MaxLinks(d2d.random_cell(devices, SEED))


def pairs(links: int, **rates: float) -> d2d.MinAge:
    return d2d.MinAge(d2d.random_pairs(links, SEED), **rates)


def device_file(devices: int) -> str:
    """At the density of 100 devices in the paper's cell."""
    xy = d2d.random_cell(devices, SEED, radius_m=25 * math.sqrt(devices)).xy
    np.savetxt(name := f"devices-{devices}.csv", xy, "%.2f", ",", header="x,y", comments="")
    return name


def survey_file(readings: int) -> str:
    """Ten readings of each pair of devices."""
    rng, xy = np.random.default_rng(SEED), d2d.random_cell(round(math.sqrt(readings / 10)), SEED).xy
    tx, rx = (np.resize(ends, readings) for ends in np.nonzero(1 - np.eye(len(xy))))
    rows = np.column_stack([tx, rx, rng.normal(-30 - 30 * np.log10(np.hypot(*(xy[tx] - xy[rx]).T)), 3)])
    np.savetxt(name := f"survey-{readings}.csv", rows, "n%d,n%d,%.1f", header="tx,rx,rssi_dbm", comments="")
    return name


def solve_devices(file: str) -> object:
    site = d2d.read_site(file, channel=d2d.PowerLaw(3), power_dbm=-20, noise_dbm=-70)
    return d2d.solve(site.max_links(), "greedy")


def draw(devices: int) -> None:
    from matplotlib.figure import Figure

    result, figure = d2d.solve(cell(devices), "greedy"), Figure((7.5, 7), layout="constrained")
    d2d.plot.network(result, figure.subplots())
    figure.savefig("cell.png")
    d2d.save(result, "cell.csv")


def generate(rows: int) -> object:
    return d2d.datasets.generate("max-links", tempfile.mkdtemp(dir="."), count=rows, devices=100, progress=False)


def stored(rows: int) -> str:
    """Written by another process, so that only reading counts towards this one's memory."""
    arguments = ["generate", "max-links", "--count", str(rows), "--out", folder := f"stored-{rows}"]
    subprocess.run([sys.executable, "-m", "d2dopt", *arguments], check=True, capture_output=True)
    return folder


def compare(count: int) -> object:
    problems = [d2d.MaxLinks(d2d.random_cell(100, seed)) for seed in range(count)]
    return d2d.summarise(d2d.compare(problems, ["auto", "greedy"], progress=False))


def simulate(policy_of: Callable[[d2d.MinAge], Any], slots: int) -> Callable[[int], object]:
    return lambda links: d2d.simulate(problem := pairs(links), policy_of(problem), slots, warmup=0)


def with_model(name: str, problem_of: Callable[[int], Any]) -> dict[str, Any]:
    def prepare(size: int) -> tuple[int, Any]:
        from d2dopt import learned

        return size, learned.pretrained(name)

    return {"prepare": prepare, "call": lambda given: d2d.solve(problem_of(given[0]), given[1])}


def train(steps: int) -> object:
    from d2dopt import learned

    return learned.train(learned.DBN(), steps=steps, examples=steps, pretrain_steps=0)


def cpsat(devices: int) -> object:
    from benchmarks import max_links_peer

    return max_links_peer.cpsat(cell(devices), time_limit=20)


def age_peer(name: str, *arguments: float) -> Callable[[int], object]:
    def call(links: int) -> object:
        from benchmarks import age, age_peers

        return getattr(age_peers, name)(age.gains(links, SEED), age.NOISE, *arguments)

    return call


def numpy_simulation(links: int) -> object:
    return age_peer("simulated_age", d2d.solve(pairs(links)).solution.probabilities, 1.0, 10_000)(links)


CP_SAT = Peer("CP-SAT", cpsat)
LINKS, AGE = f"solve max-links --seed {SEED} --devices {{size}}", f"solve min-age --seed {SEED} --links {{size}}"

FEATURES = [
    Feature("MaxLinks, `auto`", 30, "devices", lambda size: d2d.solve(cell(size)), LINKS, CP_SAT),
    Feature(
        "MaxLinks, `milp`", 25, "devices", lambda size: d2d.solve(cell(size), "milp"), f"{LINKS} --method milp", CP_SAT
    ),
    Feature(
        "MaxLinks, `search`", 100, "devices", lambda size: d2d.solve(cell(size), "search"), f"{LINKS} --method search"
    ),
    Feature(
        "`greedy` and `explain`",
        100,
        "devices",
        lambda size: d2d.explain(d2d.solve(cell(size), "greedy")),
        f"{LINKS} --method greedy --explain",
    ),
    Feature(
        "`greedy`, `plot` and `save`",
        1_000,
        "devices",
        draw,
        f"{LINKS} --method greedy --plot cell.png --out cell.csv",
    ),
    Feature(
        "`solve_frame`",
        30,
        "links",
        lambda size: d2d.solve_frame(d2d.MaxLinks(d2d.random_pairs(size, SEED)), time_limit=2),
        f"solve max-links --seed {SEED} --links {{size}} --frame --time-limit 2",
    ),
    Feature(
        "MinAge, `auto`", 200, "links", lambda size: d2d.solve(pairs(size)), AGE, Peer("L-BFGS-B", age_peer("lbfgs"))
    ),
    Feature(
        "MinAge, arrival rate 0.05",
        200,
        "links",
        lambda size: d2d.solve(pairs(size, arrival_rate=0.05)),
        f"{AGE} --arrival-rate 0.05",
    ),
    Feature(
        "MinAge, age weight 0.01",
        50,
        "links",
        lambda size: d2d.solve(pairs(size, age_weight=0.01)),
        f"{AGE} --age-weight 0.01",
        Peer("NumPy sweeps", age_peer("sweeps", 0.01)),
    ),
    Feature(
        "MinAge, `iterative` on CVXPY",
        5,
        "links",
        lambda size: d2d.solve(pairs(size), "iterative"),
        f"{AGE} --method iterative",
        Peer("NumPy sweeps", age_peer("sweeps", 1.0)),
    ),
    Feature(
        "MinAge, both ALOHA methods",
        200,
        "links",
        lambda size: [d2d.solve(pairs(size), method) for method in ("aloha", "adaptive_aloha")],
    ),
    Feature("`pareto_front`", 50, "links", lambda size: d2d.pareto_front(pairs(size))),
    Feature(
        "`simulate`, 10,000 slots",
        50,
        "links",
        simulate(lambda problem: d2d.solve(problem).solution, 10_000),
        peer=Peer("NumPy", numpy_simulation),
    ),
    Feature("`threshold_access`, 1,000 slots", 50, "links", simulate(lambda p: d2d.threshold_access(p), 1_000)),
    Feature("`max_weight`, 1,000 slots", 50, "links", simulate(lambda p: d2d.max_weight(p), 1_000)),
    Feature(
        "A file of devices, `greedy`",
        1_000,
        "devices",
        solve_devices,
        "solve max-links devices-{size}.csv --channel power-law --exponent 3 --power-dbm -20 --noise-dbm -70"
        " --method greedy",
        prepare=device_file,
    ),
    Feature(
        "A survey, `greedy`",
        20_000,
        "readings",
        lambda file: d2d.solve(d2d.read_site(file, noise_dbm=-95).max_links(), "greedy"),
        "solve max-links survey-{size}.csv --noise-dbm -95 --method greedy",
        prepare=survey_file,
    ),
    Feature("`generate`", 1_000, "rows", generate, "generate max-links --devices 100 --count {size} --out set-{size}"),
    Feature("`load`", 500, "rows", lambda folder: sum(1 for _ in d2d.datasets.load(folder)), prepare=stored),
    Feature(
        "`compare`, two methods", 50, "problems", compare, "compare max-links --count {size} --methods auto greedy"
    ),
    Feature("Graph network", 100, "devices", command=f"{LINKS} --model gnn", **with_model("gnn", cell)),
    Feature("Spatial scheduler", 100, "links", command=f"{AGE} --model spatial", **with_model("spatial", pairs)),
    Feature(
        "`train`, DBN",
        50,
        "steps and cells",
        train,
        "train dbn --steps {size} --examples {size} --pretrain-steps 0 --out dbn-{size}.safetensors",
    ),
]
