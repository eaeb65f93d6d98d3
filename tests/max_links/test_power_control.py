"""MaxLinks with power control, against enumeration and a linear program in 60 digits."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from power_control_oracle import ROUNDING_DB, PowerInstance, random_power_instance
from scipy.optimize import linprog

import d2dopt as d2d
from d2dopt.formulations.max_links.power import Coupled, coupled
from d2dopt.solvers.max_links import portfolio
from d2dopt.solvers.max_links.anneal import Annealer
from d2dopt.solvers.max_links.exact.cliques import grow_cliques
from d2dopt.solvers.max_links.power import dominance
from d2dopt.solvers.max_links.power.listener_cuts import find_listener_cuts
from d2dopt.solvers.max_links.power.slot import empty_slot, fill


def check(instance, result):
    """The schedule works at its own powers, and no powers give it a greater least margin."""
    links = result.solution.links
    margin_db = instance.least_margin_db(links, result.solution.power_dbm)
    assert margin_db >= -2 * ROUNDING_DB
    assert margin_db > 80 or not instance.feasible(links.tolist(), margin_db + 1e-6)
    assert set(instance.required) <= set(map(tuple, links.tolist()))
    assert result.objective == pytest.approx(instance.value(links), rel=1e-12)


def test_every_method_against_enumeration(seeds):
    gained = 0
    for seed in seeds(50):
        instance = random_power_instance(seed)
        problem, optimum = instance.problem(), instance.optimum()
        for method in ("auto", "search", "greedy", "milp"):
            result = d2d.solve(problem, method, seed=seed)
            if optimum is None:
                assert result.status == "infeasible", seed
                continue
            check(instance, result)
            assert not result.repairs, (seed, method)
            if method in ("auto", "milp"):
                assert result.status == "optimal", seed
                assert result.objective == pytest.approx(optimum, rel=1e-6), seed
            if method != "milp":
                fixed = d2d.solve(replace(problem, power_control=False), method, seed=seed).objective or 0
                assert result.objective >= fixed * (1 - 1e-6), (seed, method)
                gained += result.objective > fixed * 1.01
    assert gained > 30


def test_tree_alone_against_enumeration(seeds, monkeypatch):
    monkeypatch.setattr(portfolio, "MAX_TINY_LINKS", 0)
    monkeypatch.setattr(Annealer, "cool", lambda *_: iter([1.0]))
    for seed in seeds(25):
        instance = random_power_instance(10**6 + seed, devices=8, pairs=10)
        if (optimum := instance.optimum()) is not None:
            result = d2d.solve(instance.problem(), work_limit=1e6)
            check(instance, result)
            assert result.status == "optimal", seed
            assert result.objective == pytest.approx(optimum, rel=1e-6), seed


def test_cuts_keep_the_optimum_of_crowded_cells(seeds, monkeypatch):
    """Too large to enumerate. The tree alone must reach what annealing finds."""
    problems = [d2d.MaxLinks(d2d.random_cell(130, seed), cellular_sinr_db=15, power_control=True) for seed in seeds(12)]
    found = [d2d.solve(problem, "search").objective for problem in problems]
    monkeypatch.setattr(Annealer, "cool", lambda *_: iter([1.0]))
    proved = [d2d.solve(problem, work_limit=1e6).objective for problem in problems]
    assert all(best is None or best >= other for best, other in zip(proved, found, strict=True))


def test_listener_cuts_hold_for_every_schedule(seeds):
    stronger = 0
    for seed in seeds(40):
        rng, size = np.random.default_rng(seed), 9
        coupling = rng.lognormal(-2, 1.6, (size, size)) * (1 - np.eye(size))
        links = Coupled(coupling, rng.uniform(0.05, 0.4, size), rng.uniform(0.2, 1.2, (2, size)))
        affectance_t, x = links.affectance_t(), rng.choice([0, 0.3, 0.7, 1], size)
        rows, _ = find_listener_cuts(links, affectance_t, x, grow_cliques(affectance_t, x, np.argsort(-x))[0])
        for on in np.array(list(product([0.0, 1.0], repeat=size))):
            chosen = np.flatnonzero(on)
            powers = np.linalg.solve(np.eye(len(chosen)) - coupling[np.ix_(chosen, chosen)], links.floor[chosen])
            if ((powers > 0) & (powers <= 1)).all() and (links.cellular[:, chosen] @ powers <= 1).all():
                assert (rows.coefficient.reshape(-1, size) @ on <= rows.limit).all()
                assert (on @ affectance_t <= 1)[chosen].all()
        stronger += (rows.limit > 1.01).sum()
    assert stronger > 20


def test_dominance_in_blocks_keeps_an_optimum(seeds, monkeypatch):
    monkeypatch.setattr(dominance, "_ONE_BLOCK", 8)
    monkeypatch.setattr(dominance, "_BLOCK", 8)
    for seed in seeds(25):
        instance = random_power_instance(3 * 10**6 + seed, devices=8)
        if (optimum := instance.optimum()) is not None:
            assert d2d.solve(instance.problem()).objective == pytest.approx(optimum, rel=1e-6), seed


def test_powers_give_the_best_least_margin(seeds):
    for seed in seeds(400):
        instance = random_power_instance(seed)
        if (result := d2d.solve(instance.problem(), "greedy")).solution is not None:
            check(instance, result)


def test_plain_milp_against_enumeration(seeds):
    for seed in seeds(10):
        instance = random_power_instance(2 * 10**6 + seed)
        if (optimum := instance.optimum()) is not None:
            result = d2d.solve(instance.problem(), "milp", strengthen=False)
            assert result.status == "optimal", seed
            assert result.objective == pytest.approx(optimum, rel=1e-6), seed


def test_oracle_agrees_with_a_general_linear_program():
    verdicts = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        gain = rng.exponential(0.03, (9, 9))  # Four pairs, a cellular user and its station.
        gain[[4, 5, 6, 7, 8], [0, 1, 2, 3, 8]] = 1.0
        links = np.arange(8).reshape(2, 4).T
        instance = PowerInstance(gain, np.zeros(9), -20.0, np.full((8, 8), 9.0), np.ones((8, 8)), 10.0, links)
        rows = gain[4:, :4] - np.eye(5, 4) * (1 + 10**-0.9)
        limits = np.append(-0.01 - gain[4:8, 8], 0.1 - 0.01)
        verdicts.add(verdict := linprog(np.zeros(4), rows, limits, bounds=(0, 1)).success)
        assert instance.feasible(links.tolist()) == verdict
    assert verdicts == {True, False}


def test_scores_are_accepted_in_order_and_conflicts_are_exact(seeds):
    for seed in seeds(25):
        instance = replace(random_power_instance(seed), required=())
        if not instance.feasible([]):
            continue
        problem = instance.problem()
        candidates = list(map(tuple, problem.candidates.tolist()))
        every = np.argwhere(~np.eye(instance.devices, dtype=bool)) if instance.links is None else instance.links
        assert candidates == [tuple(link) for link in every.tolist() if instance.feasible([link])]
        scores, expected = np.random.default_rng(seed).random(len(candidates)), []
        for position in np.argsort(-scores):
            expected += [candidates[position]] * instance.feasible([*expected, candidates[position]])
        check(instance, result := d2d.solve(problem, lambda _, scores=scores: scores))
        assert list(map(tuple, result.solution.links.tolist())) == sorted(expected)
        graph = d2d.conflict_graph(problem)
        assert all(graph.has_edge(a, b) != instance.feasible([a, b]) for a in candidates for b in candidates if a < b)


@pytest.mark.parametrize("network", [d2d.random_cell(700, seed=1), d2d.random_pairs(900, seed=1, side_m=2000)])
def test_long_orders_are_accepted_as_one_by_one(network):
    problem = d2d.MaxLinks(network, power_control=True)
    scores = np.random.default_rng(0).random(len(problem.candidates))
    fill(coupled(problem, problem.terms), slot := empty_slot(len(scores)), np.argsort(-scores))
    schedule = d2d.solve(problem, lambda _: scores).solution
    assert set(problem.locate(schedule.links)) == set(slot.members[: slot.count[0]])
    assert len(schedule) > 20
    assert schedule.margin_db.min() >= 0


def test_large_network_gets_a_bound_and_beats_full_power():
    network = d2d.random_cell(1200, seed=0)
    fixed = d2d.solve(d2d.MaxLinks(network), work_limit=0.3)
    results = [d2d.solve(d2d.MaxLinks(network, power_control=True), work_limit=0.6) for _ in range(2)]
    assert 1.2 * fixed.objective < results[0].objective <= results[0].bound < 600
    assert np.array_equal(results[0].solution.power_dbm, results[1].solution.power_dbm)


def test_explanations_name_links_without_which_some_powers_work(seeds):
    causes = set()
    for seed in seeds(30):
        instance = random_power_instance(seed)
        if (schedule := d2d.solve(instance.problem(), "greedy").solution) is None:
            continue
        on = set(map(tuple, schedule.links.tolist()))
        for why in d2d.explain(schedule):
            causes.add(why.cause)
            blockers = set(map(tuple, why.blockers.tolist()))
            assert instance.feasible([why.link, *on]) == (why.cause == "fits")
            assert instance.feasible([why.link, *(on - blockers)]) == instance.feasible([why.link])
    assert causes >= {"blocked", "shares_device", "hurts_cellular_user"}


def link_problem(gain, noise_dbm=-90.0, **options):
    network = d2d.Network.from_link_gains(gain, power_dbm=0, noise_dbm=noise_dbm)
    return d2d.MaxLinks(network, power_control=True, **options)


@pytest.mark.parametrize("method", ["auto", "search", "greedy", "milp"])
def test_links_exactly_at_their_threshold_without_noise(method):
    schedule = d2d.solve(link_problem([[1, 100], [1e-4, 1]], -np.inf), method).solution
    assert schedule.power_dbm == pytest.approx([0, -30])
    assert schedule.sinr_db == pytest.approx([10, 10])
    assert d2d.solve(link_problem([[1, 100.001], [1e-4, 1]], -np.inf), method).objective == 1


@pytest.mark.parametrize("method", ["auto", "search", "greedy", "milp"])
def test_ties_do_not_favour_link_numbers(method):
    problem = link_problem(np.ones((2, 2)))
    first = sum(d2d.solve(problem, method, seed=seed).solution.links[0, 0] == 0 for seed in range(40))
    assert 8 <= first <= 32


def test_own_powers_are_kept_if_they_work_and_replaced_if_not():
    problem = link_problem([[1, 1], [1e-4, 1]])
    links = problem.network.links
    for answer in (d2d.Schedule(problem, links[::-1], np.array([0.04, 0.5])), np.column_stack([links, [0.5, 0.04]])):
        result = d2d.solve(problem, lambda _, answer=answer: answer)
        assert result.solution.power_share.tolist() == [0.5, 0.04]
        assert not result.repairs
        assert d2d.solve(problem, "search", start=answer).objective == 2
    for shares in ([1, 1], [2, 0.02], [0.5, 0], [np.nan, 0.01]):
        result = d2d.solve(problem, lambda _, shares=shares: d2d.Schedule(problem, links, np.array(shares)))
        assert result.solution.sinr_db == pytest.approx([20, 20], abs=0.01)
        assert "replaced powers" in result.repairs[0]
    for answer in (links, [True, True], d2d.Schedule(problem, links)):
        result = d2d.solve(problem, lambda _, answer=answer: answer)
        assert result.solution.power_dbm == pytest.approx([0, -20], abs=0.01)
        assert not result.repairs


def test_required_links_that_no_powers_serve_are_named():
    gain = np.eye(4) + np.pad(0.06 * (1 - np.eye(3)), (0, 1))
    result = d2d.solve(link_problem(gain, required=np.arange(8).reshape(2, 4).T))
    assert result.infeasibility.links.tolist() == [[0, 4], [1, 5], [2, 6]]


def test_cvxpy_model_gives_the_least_powers_over_many_decades():
    import cvxpy as cp

    for network in (d2d.random_pairs(30, seed=0), d2d.random_cell(100, seed=3)):
        problem = d2d.MaxLinks(network, margin_db=1, power_control=True)
        model = d2d.power_model(problem, best := d2d.solve(problem).solution)
        cp.Problem(cp.Minimize(cp.sum(model.power_share / best.power_share)), model.constraints).solve()
        result = d2d.solve(problem, lambda _, model=model: model.schedule())
        assert not result.repairs
        assert result.solution.margin_db == pytest.approx(1, abs=1e-3)
        assert 30 + 10 * np.log10(model.power_w.value) == pytest.approx(result.solution.power_dbm)


def test_pyomo_model_with_cuts_reaches_the_optimum():
    import pyomo.environ as pyo

    problem = d2d.MaxLinks(d2d.random_pairs(16, seed=2, side_m=250), power_control=True)
    model, solver = d2d.pyomo_model(problem), pyo.SolverFactory("appsi_highs")
    solver.solve(model)
    while d2d.cut_infeasible_sets(problem, model):
        solver.solve(model)
    result = d2d.solve(problem, lambda _: d2d.active_links(model))
    assert not result.repairs
    assert result.objective == d2d.solve(problem).objective


def test_dataset_labels_hold_the_powers(tmp_path):
    options = {"count": 12, "devices": 40, "power_control": [False, True], "workers": 0}
    d2d.datasets.generate("max-links", tmp_path / "set", **options)
    dataset = list(d2d.datasets.verify(tmp_path / "set"))
    assert {problem.power_control for problem, _ in dataset} == {False, True}
    for problem, label in dataset:
        assert label.solution.shape[1] == 2 + problem.power_control
        if problem.power_control:
            assert label.solution[:, 2] == pytest.approx(d2d.solve(problem).solution.power_share)


def test_what_cannot_be_combined_is_refused_by_name():
    problem = link_problem([[1, 1], [1, 1]])
    for call, message in [
        (lambda: replace(problem, max_outage=0.1), "max_outage cannot be combined with power_control"),
        (lambda: d2d.MaxLinks(d2d.random_cell(10_001, seed=0), power_control=True), "with power_control"),
        (lambda: d2d.power_model(replace(problem, power_control=False), [(0, 2)]), "power_control=True"),
        (lambda: d2d.power_model(problem, problem.network.links), "no powers serve"),
        (lambda: d2d.power_model(problem, [(0, 3)]), "not candidates: 0 -> 3"),
        (lambda: d2d.power_model(problem, [(0, 2)]).schedule(), "has not been solved"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="power_control must be True or False"):
        replace(problem, power_control="yes")


def test_learned_models_refuse_power_control():
    learned = pytest.importorskip("d2dopt.learned")
    problem = d2d.MaxLinks(d2d.random_cell(100, seed=0), power_control=True)
    for name in ("gnn", "dbn"):
        with pytest.raises(ValueError, match="cannot be used with power_control"):
            d2d.solve(problem, learned.pretrained(name))
