"""Charts as inline SVG, drawn by Matplotlib."""

import io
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
MOST_VECTOR_POINTS = 500  # more become one embedded picture, which keeps the file small
_WIDTH, _HEIGHT = 5.2, 3.0  # inches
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
    with _axes(_HEIGHT) as axes:
        for one in series:
            many = one.mark == "dots" and len(one.x) > MOST_VECTOR_POINTS
            style = _MARKS["crowd" if many else one.mark]
            axes.plot(one.x, one.y, color=one.colour, label=one.label, rasterized=many, **style)
        _lay_out(axes.xaxis, axes.set_xscale, x, [v for one in series for v in one.x])
        _lay_out(axes.yaxis, axes.set_yscale, y, [v for one in series for v in one.y])
        if labelled := sum(one.label is not None for one in series):
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=labelled, borderaxespad=0)
        return _svg(axes)


def box_chart(groups: dict[str, Sequence[float]], x: Axis, title: str) -> Markup:
    """A box for each group, from the top down, with every value as a dot."""
    with _axes(max(2.0, 0.9 + 0.26 * len(groups))) as axes:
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
        axes.plot(values, places, color=_INK, zorder=3, **_MARKS["dots"])
        _lay_out(axes.xaxis, axes.set_xscale, x, values)
        axes.set_ylabel(title)
        axes.invert_yaxis()
        return _svg(axes)


@contextmanager
def _axes(height: float) -> Iterator[Axes]:
    with matplotlib.rc_context():
        matplotlib.rcdefaults()  # a user's matplotlibrc may ask for TeX or for linked pictures
        matplotlib.rcParams.update(_STYLE)
        # Fixed margins: a layout engine would draw each chart twice.
        box = (0.75 / _WIDTH, 0.5 / height, 1 - 0.95 / _WIDTH, 1 - 0.8 / height)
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
