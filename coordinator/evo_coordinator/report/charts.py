"""Charts as inline SVG, drawn by Matplotlib."""

import io
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#2563c9", "#d9690f", "#9aa5b4"
PALETTE = (BLUE, ORANGE, "#1a9a7a", "#9b59c7", "#64748b")
_MORE = ("#c9253d", "#8a5a2b", "#e06bb4", "#9a9a12", "#17b0cf", "#111827", "#7fc96b")
EVERY_COLOUR = (*PALETTE, *_MORE, "#f2b632", "#0b4f4a", "#a9b8f5")
MOST_VECTOR_POINTS = 500  # more become one embedded picture, which keeps the file small
_WIDTH, _HEIGHT = 5.2, 3.0  # inches
_LETTER, _LINE = 0.075, 0.19  # inches of a label's width and height
_INK = "#4b5768"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "evofarm",
    "text.parse_math": False,
    "font.size": 10,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5ccd6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e9edf2",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.2,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}
_MARKS: dict[str, dict[str, Any]] = {
    "dots": {"linestyle": "", "marker": "o", "markersize": 4, "markeredgewidth": 0, "alpha": 0.6},
    "crowd": {"linestyle": "", "marker": ".", "markersize": 5, "markeredgewidth": 0, "alpha": 0.5},
    "steps": {"drawstyle": "steps-post", "linewidth": 2},
    "line": {"linewidth": 1.5, "marker": "o", "markersize": 3},
    "thin": {"linewidth": 1, "alpha": 0.8},
    "star": {"linestyle": "", "marker": "*", "markersize": 12, "markeredgewidth": 0},
}


class Axis(NamedTuple):
    title: str
    tick: Callable[[float], str] = "{:g}".format
    log: bool = False  # only if the values are positive and span a factor of ten
    whole: bool = False


class Series(NamedTuple):
    x: Sequence[float]
    y: Sequence[float]
    mark: Literal["dots", "steps", "line", "thin", "star"]
    colour: str
    label: str | None = None


def percent_tick(value: float) -> str:
    return f"{100 * value:.4g} %"


def count_tick(value: float) -> str:
    return ticker.EngFormatter(sep="").format_eng(value)


def xy_chart(series: Sequence[Series], x: Axis, y: Axis) -> Markup:
    labels = [one.label for one in series if one.label is not None]
    across = _legend_columns(labels)
    more = _LINE * max(math.ceil(len(labels) / across) - 1, 0)
    with _axes(_HEIGHT + more, top=0.3 + more) as axes:
        for one in series:
            many = one.mark == "dots" and len(one.x) > MOST_VECTOR_POINTS
            style = _MARKS["crowd" if many else one.mark]
            axes.plot(one.x, one.y, color=one.colour, label=one.label, rasterized=many, **style)
        _lay_out(axes.xaxis, axes.set_xscale, x, [v for one in series for v in one.x])
        _lay_out(axes.yaxis, axes.set_yscale, y, [v for one in series for v in one.y])
        if labels:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=across, borderaxespad=0)
        return _svg(axes)


def box_chart(groups: dict[str, Sequence[float]], x: Axis, title: str) -> Markup:
    """A box for each group, from the top down, with every value as a dot."""
    left = max(0.75, 0.2 + _LETTER * max(map(len, groups), default=0))
    with _axes(max(2.0, 0.9 + 0.26 * len(groups)), left) as axes:
        axes.boxplot(
            list(groups.values()),
            tick_labels=list(groups),
            orientation="horizontal",
            whis=(0, 100),
            widths=0.55,
            showfliers=False,
            patch_artist=True,
            boxprops={"facecolor": "#dce8fa", "edgecolor": BLUE},
            medianprops={"color": ORANGE, "linewidth": 2},
            whiskerprops={"color": BLUE},
            capprops={"color": BLUE},
        )
        values = [value for group in groups.values() for value in group]
        places = [place for place, group in enumerate(groups.values(), 1) for _ in group]
        many = len(values) > MOST_VECTOR_POINTS
        axes.plot(values, places, color=_INK, zorder=3, rasterized=many, **_MARKS["dots"])
        _lay_out(axes.xaxis, axes.set_xscale, x, values)
        axes.set_ylabel(title)
        axes.invert_yaxis()
        return _svg(axes)


def _legend_columns(labels: Sequence[str]) -> int:
    """One row if it fits."""
    widths = [0.35 + 0.8 * _LETTER * len(label) for label in labels]
    return max(
        1, len(labels) if sum(widths) < _WIDTH - 0.75 else int((_WIDTH - 0.75) / max(widths))
    )


@contextmanager
def _axes(height: float, left: float = 0.75, top: float = 0.3) -> Iterator[Axes]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's matplotlibrc may ask for TeX or for linked pictures
        matplotlib.rcParams.update(_STYLE)
        # Fixed margins: a layout engine would draw each chart twice.
        box = (left / _WIDTH, 0.5 / height, 1 - (left + 0.2) / _WIDTH, 1 - (top + 0.5) / height)
        yield Figure((_WIDTH, height)).add_axes(box)


def _lay_out(
    drawn: PlotAxis, set_scale: Callable[[str], None], axis: Axis, values: Sequence[float]
) -> None:
    low, high = np.min(values), np.max(values)
    if axis.log and 0 < 10 * low <= high:
        set_scale("log")
        steps = (1, 2, 5) if high < 200 * low else (1,)
        drawn.set_major_locator(ticker.LogLocator(subs=steps, numticks=8))
        drawn.set_minor_locator(ticker.NullLocator())
    else:
        locator = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1)
        drawn.set_major_locator(locator)
    drawn.set_major_formatter(ticker.FuncFormatter(lambda value, _: axis.tick(value)))
    drawn.set_label_text(axis.title)


def _svg(axes: Axes) -> Markup:
    text = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(text, format="svg", dpi=150, transparent=True, metadata=unsigned)
    return Markup("<svg" + text.getvalue().partition("<svg")[2])
