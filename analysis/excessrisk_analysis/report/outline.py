"""What a report says, in which order, and which figure belongs where."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from excessrisk_analysis.report import (
    comparison,
    declarations,
    headline,
    measure_tables,
    prose,
    ranking,
    tables,
    training,
)
from excessrisk_analysis.report.layout import Table
from excessrisk_analysis.report.ranking import Standings
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import file_stems
from excessrisk_sim.measures.table import MEASURES


@dataclass(frozen=True)
class Section:
    title: str
    summary: str = ""
    findings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    figures: list[str] = field(default_factory=list)  # by name


class Outline:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.measures = [ranking.standings(results, name) for name in results.measure_names]  # the risk is first
        self.theory_leads = headline.theory_leads(results)

    @cached_property
    def finding(self) -> list[str]:
        return headline.sentences(self.results, self.measures) + prose.qualify_ranking(self.results)

    def lead_figure(self, drawn: Collection[str]) -> str:
        """The figure that shows what the finding says first; empty if none was drawn."""
        results = self.results
        has_many_sizes = all(len(curve.cells) >= headline.FEWEST_SIZES for curve in results.curves)
        if self.theory_leads:
            choices = ["counterexample", "scaled_excess"]
        elif declarations.sentences(results):
            choices = ["scaled_excess", "learning_curve"]
        elif not has_many_sizes:
            choices = ["risk_boxes"]
        elif len(results.varied) == 1 and headline.efficiency(results):
            choices = ["efficiency", "learning_curve"]
        elif any(math.isnan(cell.floor) for cell in results.cells()):  # the learning curve has no theory to show
            choices = ["risk_band"]
        else:
            choices = ["learning_curve"]
        return next((name for name in [*choices, *drawn] if name in drawn), "")

    def sections(self, drawn: Collection[str]) -> list[Section]:
        """All between the lead figure and the methods."""
        unplaced = [name for name in drawn if name != self.lead_figure(drawn)]
        of_measures = []
        for measure, stem in zip(self.measures, file_stems(self.results.measure_names), strict=True):
            figures = [name for name in unplaced if name in (f"{stem}_boxes", f"{stem}_band")]
            unplaced = [name for name in unplaced if name not in figures]
            of_measures.append(self._measure_section(measure, stem, figures))

        theory = self._theory_section(unplaced)
        sections = [theory, *of_measures] if self.theory_leads else [*of_measures, theory]
        exceptional = _filled([tables.exceptional(self.results)])
        cautions = prose.cautions(self.results)
        if cautions or exceptional:
            sections.append(Section("Cautions", findings=cautions, tables=exceptional))
        return sections

    def _measure_section(self, measure: Standings, stem: str, figures: list[str]) -> Section:
        is_users_name = measure.title == measure.name and measure.name not in MEASURES
        means = measure_tables.means(self.results, measure, f"mean_{stem}")
        winners = measure_tables.winners(self.results, measure, f"best_{stem}")
        return Section(
            title=measure.title if is_users_name else measure.title[0].upper() + measure.title[1:],
            summary=" ".join(comparison.sentences(self.results, measure)),
            findings=prose.explain_missing_values(self.results, measure.name),
            tables=_filled([means, winners]),
            figures=figures,
        )

    def _theory_section(self, figures: list[str]) -> Section:
        results = self.results
        if not results.has_excess:
            return Section(
                title="Risk in every cell",
                summary=" ".join(prose.without_excess(results)),
                findings=prose.comparisons(results),
                tables=_filled([tables.main(results), tables.efficiency(results)]),
                figures=figures,
            )
        return Section(
            title="Excess risk and theory",
            summary=" ".join([prose.DEFINITIONS, prose.verdict_count(results), *prose.without_excess(results)]),
            findings=prose.findings(results),
            tables=_filled(
                [
                    tables.theory(results),
                    training.table(results),
                    declarations.table(results),
                    tables.main(results),
                    tables.efficiency(results),
                ]
            ),
            figures=figures,
        )


def _filled(candidates: list[Table]) -> list[Table]:
    return [table for table in candidates if table.rows]
