"""What the plots share."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's palette, which stays distinct with any common colour blindness. Shapes and dashes differ too.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
GREY, PALE = "#777777", "#C8C8C8"
SERIES = tuple(zip((BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY), ("-", "--", "-.", ":", "-", "--"), strict=True))

# Users' names are never read as mathematics or TeX.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: Axes | None, size: tuple[float, float] = (7, 4.5)) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def shortened(name: str, length: int = 24) -> str:
    """Long names, such as hardware addresses, often differ only at the end."""
    return name if len(name) <= length else f"{name[: length // 2]}\N{HORIZONTAL ELLIPSIS}{name[1 - length // 2 :]}"
