"""The report of a study: its page, figures and tables, as file names and contents."""

import base64
import io
import logging
from typing import NamedTuple

import numpy as np

from excessrisk_analysis.report import figures, html, latex, methods, prose
from excessrisk_analysis.report.design import Design
from excessrisk_analysis.report.figures.style import Plot, house_style
from excessrisk_analysis.report.layout import Table
from excessrisk_analysis.report.outline import Outline
from excessrisk_analysis.results import Results

MOST_ROWS = 2000  # on the page; the files under tables/ have every row
MOST_OPEN_ROWS = 24  # a longer table is folded away behind its number of rows
INDEX_SENTENCES = 3  # of the finding
PNG_DPI = 150  # sharp on a dense screen, at the width that the page gives a figure
PIXELS_PER_INCH = 105  # that width
LEAST_PIXELS_PER_INCH = 80
LEAD_HEIGHT = 560  # pixels; with the title and the caption, that fits a laptop's screen

log = logging.getLogger("excessrisk")


class Report(NamedTuple):
    files: dict[str, bytes]
    headline: str  # for the index
    picture: str  # the file of the lead figure; empty if there is none


class _Picture(NamedTuple):
    """A figure as the page embeds it."""

    caption: str
    png: str  # in base 64
    width: int  # in pixels


def build(results: Results) -> Report:
    outline = Outline(results)
    plots = figures.draw(results)
    lead = outline.lead_figure([plot.name for plot in plots])
    files = {}
    pictures = {}
    for plot in plots:
        png, pdf = _png_and_pdf(plot)
        files[f"figures/{plot.name}.png"] = png
        files[f"figures/{plot.name}.pdf"] = pdf
        width = _width(plot, is_lead=plot.name == lead)
        pictures[plot.name] = _Picture(plot.caption, base64.b64encode(png).decode(), width)

    sections = outline.sections(pictures)
    design = Design(results)
    tables = [table for section in sections for table in section.tables]
    tables.append(design.table())
    _warn_of_unprintable(tables)
    for table in tables:
        files[f"tables/{table.name}.md"] = table.markdown().encode()
        files[f"tables/{table.name}.tex"] = table.latex().encode()

    files["report.html"] = html.render(
        "report.html",
        title=results.record.title,
        finding=outline.finding,
        lead=lead,
        failures=prose.failures(results),
        sections=sections,
        pictures=pictures,
        design=tables[-1],
        methods=methods.paragraph(design, outline.measures, table_number=len(tables)),
        most_rows=MOST_ROWS,
        most_open_rows=MOST_OPEN_ROWS,
    )
    return Report(files, " ".join(outline.finding[:INDEX_SENTENCES]), f"figures/{lead}.png" if lead else "")


def _width(plot: Plot, is_lead: bool) -> int:
    """In pixels. The lead figure fills the first screen, unless its text would then be too small to read."""
    width, height = plot.figure.get_size_inches()
    scale = np.clip(LEAD_HEIGHT / height, LEAST_PIXELS_PER_INCH, PNG_DPI) if is_lead else PIXELS_PER_INCH
    return round(float(scale * width))


def _png_and_pdf(plot: Plot) -> tuple[bytes, bytes]:
    png = io.BytesIO()
    pdf = io.BytesIO()
    with house_style():
        plot.figure.savefig(png, format="png", dpi=PNG_DPI)
        plot.figure.set_layout_engine("none")  # the layout just found serves the PDF too
        plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()


def _warn_of_unprintable(all_tables: list[Table]) -> None:
    cells = []
    for table in all_tables:
        for row in [table.header, *table.rows]:
            cells += row
    characters = latex.unprintable(" ".join(dict.fromkeys(cells)))
    if characters:
        log.warning("pdflatex cannot show the characters %s, so the LaTeX tables give their code points.", characters)
