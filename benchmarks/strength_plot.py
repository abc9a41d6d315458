"""The plot of win rate against thinking time, for the pages on each game's agents."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure


class Point(NamedTuple):
    """A win rate from 0 to 1, with its interval."""

    time: float
    rate: float
    low: float
    high: float


def draw(
    title: str,
    x_label: str,
    points: Mapping[str, Point],
    path: Path,
    published: Mapping[str, Point] | None = None,
    above: Collection[str] = (),
) -> None:
    """The names in `above` stand above their points and to the left, and the others below."""
    figure = Figure((7.5, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", title=title, xlabel=x_label)
    marks = [(name, point, "oC0") for name, point in points.items()]
    marks += [(f"{name}\n(published)", point, "sC1") for name, point in (published or {}).items()]
    for name, (time, *shares), style in marks:
        rate, low, high = (100 * share for share in shares)
        axes.errorbar(time, rate, [[rate - low], [high - rate]], fmt=style, capsize=3, markersize=4)
        offset, ha, va = ((-5, 3), "right", "bottom") if name in above else ((6, -3), "left", "top")
        axes.annotate(name, (time, rate), offset, textcoords="offset points", ha=ha, va=va, size=8)
    axes.set_ylabel("Games won, in %, with 95% intervals")
    axes.margins(x=0.12, y=0.08)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
