"""What all figures share: colours, panels, axes, and the choice of what to show when there is too much."""

import io
import math
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.artist import allow_rasterization
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from excessrisk_analysis.report.figures import fonts
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import spaced_words
from excessrisk_sim.numerics.compiled import Floats

STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "figure.constrained_layout.wspace": 0.05,
    "figure.constrained_layout.hspace": 0.05,
    "pdf.fonttype": 42,  # TrueType, which journals ask for
    "ps.fonttype": 42,
}
# When the user saves one of our figures, these of their settings apply. None changes what is drawn.
SAVING_SETTINGS = ("savefig.dpi", "savefig.format", "savefig.bbox", "savefig.pad_inches")
# Okabe and Ito's colours, with Tol's wine in place of their yellow, which is too faint for a line.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255"]
MARKERS = "os^Dv<>Pp"
GREY = "#555555"
Z = 1.96
SIDE_BY_SIDE = 0.35  # of the smallest step in log n, for all the methods at one size
MOST_PANELS = 6
MOST_COLUMNS = 3
LINE_COLUMNS = 40  # of a title or a label
SMALL_TEXT = 8  # points
NOTE: dict[str, Any] = {"fontsize": SMALL_TEXT, "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0.5}}

# Sizes in inches
SINGLE_FIGURE = (5.6, 3.7)
PANEL_WIDTH = 3.2
PANEL_HEIGHT = 2.4
MOST_WIDTH = 7.8  # so that text is still 7 points high across a journal's page
LEAST_WIDTH = 5.0
LEGEND_HEIGHT = 0.5
LEGEND_ROW = 0.19
HANDLE_WIDTH = 0.7  # of a legend's entry without its label
LETTER_WIDTH = 0.07
SMALL_LETTER_WIDTH = 0.064
AXIS_WIDTH = 0.5  # of the ticks and labels beside a panel

# The decades that a logarithmic axis must span for each kind of tick. A shorter one has evenly spaced values.
DECADES_FOR_1_2_5 = 0.7
DECADES_FOR_1_3 = 1.5
DECADES_FOR_POWERS = 2.6
TICK_ROOM = 0.28  # of an axis, between two sizes that each get a tick
LONGEST_TICK = 6  # characters that fit in that room
ROUND_STEPS = [1, 2, 5, 10]


class Plot(NamedTuple):
    name: str
    caption: str
    figure: Figure


@contextmanager
def house_style(keep: Iterable[str] = ()) -> Iterator[None]:
    """Matplotlib's defaults and `STYLE`, in place of all the user's settings but those named."""
    users: Any = matplotlib.rcParams
    kept = {name: users[name] for name in keep}
    with matplotlib.style.context(["default", STYLE, kept]), fonts.quietly():
        yield


class NotebookFigure(Figure):
    """Looks the same whenever it is drawn or saved, and shows itself in a notebook even without pyplot."""

    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: RendererBase) -> None:
        # Ticks are made while drawing. How fonts are stored must stay as it is until the file is closed.
        with house_style(keep=matplotlib.rcParams.find_all(r"^(pdf|ps|svg|pgf)\.")):
            super().draw(renderer)

    def savefig(self, fname: Any, **options: Any) -> None:
        keep = list(SAVING_SETTINGS)
        if isinstance(fname, PdfPages):  # it stores its fonts later, under the user's settings
            keep += matplotlib.rcParams.find_all(r"^(pdf|ps)\.")
        with house_style(keep):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def show_text_as_typed(figures: Iterable[Figure]) -> None:
    """Give names a font that has their characters, and let a $ in them be a dollar sign."""
    texts = [text for figure in figures for text in figure.findobj(Text)]
    families = fonts.families_for("".join(text.get_text() for text in texts))
    for text in texts:
        text.set_fontfamily(families)
        if "$" in text.get_text():
            text.set_parse_math(False)


def _columns(text: str) -> int:
    """The width of a text in Latin letters; a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def wrap(text: str, most_lines: int, columns: int = LINE_COLUMNS) -> str:
    characters = columns * len(text) // _columns(text) if text else columns
    text = " ".join(spaced_words(word) if len(word) > characters else word for word in text.split(" "))
    return textwrap.fill(text, characters, max_lines=most_lines, placeholder="…")


def spread_out[Item](items: Sequence[Item], most: int) -> list[Item]:
    """At most so many items, evenly spaced from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[index] for index in positions.round().astype(int)]


def look(results: Results, estimator: str) -> dict[str, Any]:
    index = results.estimators.index(estimator)
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def grid(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    size = SINGLE_FIGURE
    if rows > 1 or columns > 1:
        width = min(max(PANEL_WIDTH * columns, LEAST_WIDTH), MOST_WIDTH)
        size = (width, PANEL_HEIGHT * rows + LEGEND_HEIGHT)
    figure = NotebookFigure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def panels(titles: list[str], xlabel: str, ylabel: str) -> tuple[Figure, list[Axes]]:
    columns = 2 if len(titles) == 4 else min(len(titles), MOST_COLUMNS)
    figure, table = grid(math.ceil(len(titles) / columns), columns)
    for axes in table.flat[len(titles) :]:
        axes.remove()
    for index, (axes, title) in enumerate(zip(table.flat, titles, strict=False)):
        entitle(axes, title)
        is_lowest = index + columns >= len(titles)
        is_leftmost = index % columns == 0
        axes.set(xlabel=xlabel if is_lowest else "", ylabel=ylabel if is_leftmost else "")
    return figure, list(table.flat[: len(titles)])


def entitle(axes: Axes, title: str) -> None:
    layout: Any = axes.get_gridspec()
    width = layout.figure.get_figwidth() / layout.ncols - AXIS_WIDTH
    title = title.replace(" = ", "\u00a0=\u00a0")
    # A stated y saves matplotlib a search for one at every drawing.
    axes.set_title(wrap(title, most_lines=3, columns=int(width / LETTER_WIDTH)), y=1.0)


def legend(figure: Figure, entries: dict[str, dict[str, Any]]) -> None:
    if not entries:
        return
    labels = [wrap(label, most_lines=2) for label in entries]
    widest = min(LINE_COLUMNS, max(_columns(label) for label in labels))
    per_row = max(1, int(figure.get_figwidth() / (HANDLE_WIDTH + LETTER_WIDTH * widest)))
    figure.set_figheight(figure.get_figheight() + LEGEND_ROW * (math.ceil(len(labels) / per_row) - 1))
    # The space keeps a label that starts with an underscore from being taken for a hidden one.
    handles = [Line2D([], [], **style) for style in entries.values()]
    figure.legend(handles, [" " + label for label in labels], loc="outside lower center", ncols=per_row)


def _tick(value: float, position: Any = None) -> str:
    if 1e-3 <= value < 1e6:
        return f"{value:,g}"
    mantissa, power = f"{value:.0e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"10{raised}" if mantissa == "1" else f"{mantissa}×10{raised}"


def logarithmic(axes: Axes, which: str) -> None:
    """Make axes logarithmic, once their data are drawn, with a few plain ticks."""
    for name in which:
        axis = getattr(axes, f"{name}axis")
        if not math.isfinite(axis.get_minpos()) or axis.get_data_interval()[1] <= 0:  # nothing was drawn
            continue
        axes.set(**{f"{name}scale": "log"})
        low, high = np.log10(getattr(axes, f"get_{name}lim")())
        _place_ticks(axis, decades=high - low)


def size_axis(axes: Axes, sizes: Iterable[int]) -> None:
    """Make x the logarithmic axis of n, once the data are drawn. A few sizes that lie well apart are its ticks."""
    logarithmic(axes, "x")
    distinct = sorted(set(sizes))
    steps = np.diff(np.log(distinct))
    labels = [_tick(n) if math.log10(n).is_integer() else f"{n:,}" for n in distinct]
    if len(distinct) == 1:
        axes.set_xlim(distinct[0] / math.exp(SIDE_BY_SIDE), distinct[0] * math.exp(SIDE_BY_SIDE))
    elif max(map(len, labels)) > LONGEST_TICK or steps.min() < TICK_ROOM * steps.sum():
        return
    axes.set_xticks(distinct, labels)


def side_by_side(sizes: Iterable[int], count: int) -> Floats:
    """Factors on n that keep so many methods from hiding one another at each of these sizes."""
    steps = np.diff(np.log(sorted(set(sizes))))
    width = SIDE_BY_SIDE * (steps.min() if len(steps) else 1)
    return np.exp(width * (np.arange(count) - (count - 1) / 2) / count)


def _place_ticks(axis: Axis, decades: float) -> None:
    axis.set_minor_locator(ticker.NullLocator())
    if decades < DECADES_FOR_1_2_5:
        axis.set_major_locator(ticker.MaxNLocator(4, steps=ROUND_STEPS))
        axis.set_major_formatter(ticker.StrMethodFormatter("{x:,g}"))
        return
    if decades > DECADES_FOR_POWERS:
        locator = ticker.LogLocator(subs=(1,), numticks=6)
    elif decades > DECADES_FOR_1_3:
        locator = ticker.LogLocator(subs=(1, 3), numticks=20)
    else:
        locator = ticker.LogLocator(subs=(1, 2, 5), numticks=20)
    axis.set_major_locator(locator)
    axis.set_major_formatter(_tick)


def intervals(axes: Axes, x: Any, rows: Any, name: str, **style: Any) -> None:
    axes.errorbar(x, rows[name], Z * rows[f"{name}_se"].fillna(0), elinewidth=1, **style)
