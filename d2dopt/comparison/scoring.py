"""From a method's answer to its row: as verified, as delivered, and by the user's own measures."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from d2dopt.catalogue.problems import kind_of
from d2dopt.solvers.result import Result, Status

DEFAULT_SLOTS = 10_000


class Scoring(NamedTuple):
    """The arguments of `compare` that say how."""

    metrics: Mapping[str, Callable[[Any, Any], Any]]
    keep_solutions: bool
    slots: int | None
    seed: int

    def row(self, truth: Any, result: Result, observed: bool) -> dict[str, Any]:
        """`result` is for the problem that the method saw, which if `observed` was not `truth`."""
        kind, solution = kind_of(truth), result.solution
        row: dict[str, Any] = {name: getattr(result, name) for name in ("objective", "bound", "gap", "runtime")}
        row |= {"repairs": len(result.repairs), "repair_notes": "; ".join(result.repairs)}
        row |= {"status": result.status.value, "error": ""}
        unverified = solution is None and result.proposal is not None
        if observed or unverified or self.slots:
            if kind.simulate and (unverified or self.slots):
                answer = result.proposal if unverified else solution
                solution, delivered, counts = kind.simulate(truth, answer, self.slots or DEFAULT_SLOTS, self.seed)
            else:
                solution, delivered, counts = kind.deliver(truth, solution)  # type: ignore[misc]
            # What was proved of the estimate, or of the model, says nothing of this value.
            status = Status.TIME_LIMIT if result.status == Status.TIME_LIMIT else Status.FEASIBLE
            row |= {"objective": delivered, "planned": result.objective, "bound": None, "gap": None}
            row |= {"status": status.value, "delivered": delivered, **counts}
        elif solution is not None:
            row["delivered"] = None if result.repaired else result.objective
            if kind.deliver:
                _, delivered, counts = kind.deliver(truth, result.proposal if result.repaired else solution)
                row |= {"delivered": delivered if result.repaired else result.objective, **counts}
        for name, metric in self.metrics.items() if solution is not None else ():
            try:
                row[name] = float(metric(truth, solution))
            except Exception as error:  # The run itself is sound, and may have taken long.
                row["error"] = row["error"] or f"metric {name!r}: {type(error).__name__}: {error}"
        return row | {"solution": solution} if self.keep_solutions else row
