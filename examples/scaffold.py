"""What the examples share: their command line, their line charts, and saving."""

import argparse
import sys
from itertools import cycle
from pathlib import Path

from matplotlib.figure import Figure

from d2dopt.plot import style


class Example:
    """Reads ``--full``, ``--tiny`` and ``--out``. Files are named after the script."""

    def __init__(self, description):
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
        sizes = parser.add_mutually_exclusive_group()
        sizes.add_argument("--full", action="store_true", help="more and larger instances, which may take hours")
        sizes.add_argument("--tiny", action="store_true", help="just enough to see that it runs")
        parser.add_argument("--out", type=Path, default="output", metavar="FOLDER", help="for the results (output)")
        arguments = parser.parse_args()
        self._size = "full" if arguments.full else "tiny" if arguments.tiny else "default"
        self.folder, self.name = arguments.out, Path(sys.argv[0]).stem
        self.folder.mkdir(parents=True, exist_ok=True)

    def choose(self, default, *, tiny, full):
        return {"default": default, "tiny": tiny, "full": full}[self._size]

    def panels(self, count, size=(5.2, 4.2)):
        """A row of axes, on the figure that `save` writes."""
        self.figure = Figure((count * size[0], size[1]), layout="constrained")
        return self.figure.subplots(1, count)

    def save(self, table):
        plot, csv = (self.folder / f"{self.name}.{suffix}" for suffix in ("png", "csv"))
        self.figure.savefig(plot, dpi=120)
        table.to_csv(csv, index=False)
        print(f"Wrote {plot} and {csv}")


def draw_means(ax, table, x, y, by, **settings):
    """For each value of the column `by`, the mean of `y` against `x`, with a band of two standard errors."""
    for (label, rows), (colour, dashes), marker in zip(
        table.groupby(by, sort=False), cycle(style.SERIES), cycle("os^DvP")
    ):
        mean, error = rows.groupby(x)[y].mean(), 2 * rows.groupby(x)[y].sem()
        ax.plot(mean, color=colour, linestyle=dashes, marker=marker, markersize=4, label=label)
        ax.fill_between(mean.index, mean - error, mean + error, color=colour, alpha=0.15, linewidth=0)
    ax.set(**{"xlabel": x.replace("_", " "), "ylabel": y.replace("_", " ")} | settings)
    if ax.get_xscale() == "log":
        ax.set_xticks(ticks := table[x].unique(), [f"{tick:,.4g}" if tick < 1 else f"{tick:,.0f}" for tick in ticks])
        ax.set_xticks([], minor=True)
    ax.grid(color=style.PALE, linewidth=0.4)
    ax.legend(title=by.replace("_", " "), fontsize=9)


def print_means(table, x, y, by):
    """The figures behind `draw_means`."""
    means = table.pivot_table(y, index=by, columns=x, sort=False).sort_index(axis=1)
    print(f"Mean {y}:", means.to_string(float_format="{:.4g}".format), "", sep="\n")
