"""Why a flow has no route, or a link no channel."""

import numpy as np
from scipy.sparse import csgraph

from d2dopt.formulations.min_frame.problem import MinFrame
from d2dopt.formulations.schedule import Schedule
from d2dopt.solvers.explain import Cause, Explanation, explain
from d2dopt.solvers.min_frame.mesh.routing import Router


def why_unserved(problem: MinFrame, numbers: list[int], count: int) -> list[Explanation]:
    """For the first `count` of the flows `numbers`. Each names the link that comes nearest to working."""
    if not count:
        return []
    router, network, found = Router(problem), problem.network, []
    forward, ways_out = router.reversed(np.ones(len(router.links))).T.tocsr(), dict[bytes, str]()
    for source, destination, _, route in (problem.traffic[number] for number in numbers[:count]):
        if route:
            hop = router.links_of([route])[0].index(-1)
            why = _fault(problem, np.array([route[hop : hop + 2]]))
            text = f"cannot take its given route: {why}"
        else:
            reached = np.sort(csgraph.breadth_first_order(forward, source, return_predecessors=False))
            if (key := reached.tobytes()) not in ways_out:
                ways_out[key] = _way_out(problem, reached)
            others = (
                f"only {len(reached) - 1:,} other device{'s' * (len(reached) > 2)}" if len(reached) > 1 else "no device"
            )
            text = f"has no route: {network.name(source)} reaches {others}, and {ways_out[key]}"
        text = f"{network.link_name((source, destination))} {text}"
        no_route = Explanation((source, destination), Cause.NO_ROUTE, router.links[:0], None, text)
        found.append(no_route if problem.has_flows else why)
    return found


def _way_out(problem: MinFrame, reached: np.ndarray) -> str:
    inside = np.isin(np.arange(problem.network.devices), reached)
    if (links := problem.network.links) is None:
        links = np.stack(np.meshgrid(reached, np.flatnonzero(~inside)), axis=-1).reshape(-1, 2)
    if not len(links := links[inside[links[:, 0]] & ~inside[links[:, 1]]]):
        return "no given link leads further"
    return f"its best way on fails: {_fault(problem, links)}"


def _fault(problem: MinFrame, links: np.ndarray) -> Explanation:
    """Of the strongest of `links`, on its best channel, or with hopping on the worst of those on which it fails."""
    ways = (False, True)[: 1 + problem.links.two_way]
    room = np.array([np.min([one.terms_of(links, back).headroom for back in ways], axis=0) for one in problem.channels])
    link = np.lexsort((room.sum(axis=0), room.min(axis=0) if problem.hopping else room.max(axis=0)))[-1]
    for at in np.argsort(room[:, link] * (1 if problem.hopping else -1)).tolist():
        (why,) = explain(Schedule(problem.channels[at], links[:0]), links[[link]])
        if why.cause != Cause.FITS:
            break
    where = f" on channel {problem.network.radio_channels[at]}{'' if problem.hopping else ', its best'}"
    return why._replace(text=why.text + where * bool(problem.network.spectrum))
