"""Looking links up among (sender, receiver) rows, and walking through many of them."""

import numpy as np

from d2dopt.radio.network import MAX_DEVICES, Network

_BLOCK_ENTRIES = 1 << 16
_NAMED_LINKS = 5


class LinkIndex:
    """Finds (sender, receiver) rows among some links."""

    def __init__(self, links: np.ndarray) -> None:
        keys = _keys(links)
        self.order = np.argsort(keys, kind="stable")
        self.keys = keys[self.order]

    def find(self, links: np.ndarray) -> np.ndarray:
        if not len(self.keys):
            return np.full(len(links), -1)
        at = np.minimum(self.keys.searchsorted(keys := _keys(links)), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.order[at], -1)


def sorted_links(links: np.ndarray) -> np.ndarray:
    return links.take(link_order(links), axis=0)


def link_order(links: np.ndarray) -> np.ndarray:
    return _keys(links).argsort()


def distinct_links(links: np.ndarray) -> np.ndarray:
    """The rows, sorted, once each. Several times faster than `np.unique`."""
    keys = np.sort(_keys(links))
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], MAX_DEVICES))


def named(network: Network, links: np.ndarray) -> str:
    """The first few links by name, for a message."""
    first = ", ".join(network.link_name(link) for link in links[:_NAMED_LINKS])
    return first if len(links) <= _NAMED_LINKS else f"{first} and {len(links) - _NAMED_LINKS} more"


def _keys(links: np.ndarray) -> np.ndarray:
    return links[:, 0] * MAX_DEVICES + links[:, 1]


def blocks(rows: int, columns: int) -> list[slice]:
    """So many rows at a time that a block of a matrix stays in the processor's cache."""
    step = max(1, _BLOCK_ENTRIES // max(1, columns))
    return [slice(first, first + step) for first in range(0, max(rows, 1), step)]
