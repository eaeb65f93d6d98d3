"""The rate of a link, in a form that loops can vectorise. A call to the C library's logarithm would stop that."""

import math

import numpy as np

from d2dopt.compiled import inner_kernel

_TWO_OVER_LN2 = 2 / math.log(2)


@inner_kernel
def capacity(signal: float, noise: float) -> float:
    """``log2(1 + signal / noise)`` to a relative error of 1e-12, however small it is. `noise` must be positive."""
    total = np.float64(noise + signal)
    below = np.float64(noise).view(np.int64)
    # The difference of the bit patterns gives the nearest power of two, which leaves a ratio within 1.5 of 1.
    shift = (total.view(np.int64) - below + (1 << 51)) & (0x7FF << 52)
    scaled = np.int64(below + shift).view(np.float64)
    t = (total - scaled if shift else signal) / (total + scaled)
    s = t * t
    series = 1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11 + s * (1 / 13 + s * (1 / 15)))))))
    return float(np.int32(shift >> 52)) + _TWO_OVER_LN2 * t * series
