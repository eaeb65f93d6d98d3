"""The pairs of a receiver and another link's sender that the spatial scheduler's filters join. Lengths are in cells."""

import numpy as np

from d2dopt.compiled import kernel

FILTER = 15
REACH = 3 * (FILTER // 2)  # Of the three filters in a row.
SPAN = 2 * REACH + 1
MAX_NEIGHBOURS = 50_000_000

_SAMPLE = 700


def neighbours(senders: np.ndarray, receivers: np.ndarray, first: int) -> np.ndarray:
    """Rows of victim, culprit and offset, from the cells of links that are numbered from `first`."""
    # Complex numbers sort by strip, and then along it. A receiver looks at a stretch of three strips.
    sending, hearing = (cells[:, 0] // REACH + 1j * cells[:, 1] for cells in (senders, receivers))
    culprits, victims = np.argsort(sending), np.argsort(hearing)
    ends = np.array([-1, 0, 1])[:, None] + [-REACH * 1j, (REACH + 1) * 1j]
    stretches = np.searchsorted(sending[culprits], ends[:, :, None] + hearing[victims])
    arrays = senders[culprits], culprits + first, receivers[victims], victims + first, stretches
    if (count := _list_neighbours(*arrays, np.empty((3, 0), np.int64))) > MAX_NEIGHBOURS:
        raise ValueError(f"the layout is too dense for the spatial scheduler: over {MAX_NEIGHBOURS:,} neighbours")
    _list_neighbours(*arrays, pairs := np.empty((3, count), np.int64))
    return pairs


def rough_pairs(senders: np.ndarray, receivers: np.ndarray) -> float:
    """About how many `neighbours` there are, from a sample. For a few links, the most that there can be."""
    if len(senders) <= _SAMPLE:
        return len(senders) ** 2
    rng = np.random.default_rng(0)
    (x, y), (to_x, to_y) = (cells[rng.integers(len(cells), size=_SAMPLE)].T for cells in (senders, receivers))
    return len(senders) ** 2 * float(np.mean((abs(x - to_x[:, None]) <= REACH) & (abs(y - to_y[:, None]) <= REACH)))


@kernel
def _list_neighbours(
    senders: np.ndarray,
    culprits: np.ndarray,
    receivers: np.ndarray,
    victims: np.ndarray,
    stretches: np.ndarray,
    out: np.ndarray,
) -> int:
    """Count the pairs, and write as many as `out` holds."""
    count = 0
    for at in range(len(receivers)):
        for strip in range(len(stretches)):
            for k in range(stretches[strip, 0, at], stretches[strip, 1, at]):
                across, along = senders[k, 0] - receivers[at, 0], senders[k, 1] - receivers[at, 1]
                if count < out.shape[1]:
                    out[0, count], out[1, count] = victims[at], culprits[k]
                    out[2, count] = (across + REACH) * SPAN + along + REACH
                count += (abs(across) <= REACH) & (culprits[k] != victims[at])
        if count > MAX_NEIGHBOURS:
            break
    return count
