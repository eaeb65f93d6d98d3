"""How much each link's sender harms each link's receiver under Rayleigh fading."""

from dataclasses import dataclass

import numpy as np

from d2dopt.compiled import kernel
from d2dopt.radio.network import Network
from d2dopt.radio.paths import Measured

MAX_MATRIX_LINKS = 20_000

_BLOCK_ENTRIES = 1 << 16
_LARGEST_RATIO = 1e15  # Keeps harm under 1 in floating point, so that no chance of success is exactly zero.


@dataclass(eq=False)
class Harm:
    """``H[i, j]``: the chance that link ``j``'s sender alone breaks link ``i``. The diagonal is zero.

    With ``a`` the threshold times the mean interference over the mean signal, it is ``a / (1 + a)``.
    """

    network: Network
    links: np.ndarray
    sensitivity: np.ndarray  # Threshold over signal, per watt.
    _matrix: np.ndarray | None = None

    @property
    def matrix(self) -> np.ndarray:
        """All of ``H``, computed once."""
        if self._matrix is None:
            count = len(self.links)
            if count > MAX_MATRIX_LINKS:
                raise ValueError(f"this needs a dense matrix, so at most {MAX_MATRIX_LINKS:,} links, got {count:,}")
            matrix, step = np.empty((count, count)), max(1, _BLOCK_ENTRIES // count)
            for first in range(0, count, step):
                self.write_rows(first, matrix[first : first + step])
            self._matrix = matrix
        return self._matrix

    def write_rows(self, first: int, out: np.ndarray) -> None:
        """Fill `out` with the rows of ``H`` from `first` on."""
        paths, rows = self.network.paths, slice(first, first + len(out))
        if isinstance(paths, Measured) and paths.first_receiver == len(self.links):
            gain = paths.gain[rows]  # Already link by link.
        else:
            gain = paths.between(self.links[rows, 1], self.links[:, 0])
        _harm_from_gain(gain, self.network.power_w[self.links[:, 0]], self.sensitivity[rows], first, out)


@kernel
def _harm_from_gain(
    gain: np.ndarray, power_w: np.ndarray, sensitivity: np.ndarray, first: int, out: np.ndarray
) -> None:
    for i in range(len(out)):
        scale = sensitivity[i]
        for j in range(len(power_w)):
            ratio = min(gain[i, j] * power_w[j] * scale, _LARGEST_RATIO)
            out[i, j] = ratio / (1 + ratio)
        out[i, first + i] = 0.0
