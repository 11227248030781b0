"""What `run`, `report` and `plan` print."""

import pandas as pd

from excessrisk_analysis.pilots import PILOT_COLUMNS
from excessrisk_analysis.report import measure_tables, prose, tables
from excessrisk_analysis.report.design import NEGLIGIBLE_BAYES_SE
from excessrisk_analysis.report.layout import frame_text
from excessrisk_analysis.report.outline import Outline
from excessrisk_analysis.results import Results


def summary(results: Results, most_rows: int) -> str:
    """The tables that have no more rows than that, and then the findings, which stay on the screen."""
    outline = Outline(results)
    parts = [results.record.title]
    if len(results.summary) <= most_rows:
        parts.append(tables.main(results).text())
    if results.has_excess and len(results.verdicts) <= most_rows and any(map(prose.spans_enough, results.curves)):
        parts.append(tables.theory(results).text())
    if not outline.theory_leads:
        for measure in outline.measures:
            if len(measure.scenarios) <= most_rows:
                means = measure_tables.means(results, measure, measure.name)
                parts.append(f"{means.caption}\n{means.text()}")
    remarks = prose.surprises(results) + prose.comparisons(results) + prose.cautions(results)
    for name in results.measure_names:
        remarks += prose.explain_missing_values(results, name)
    parts.append("\n- ".join([" ".join(outline.finding), *remarks]))
    return "\n\n".join(parts) + "\n"


def predictions(table: pd.DataFrame) -> str:
    """Each reason is given once, below the table, whose lines it would make too long to read."""
    is_needless = {
        "bayes_risk_se": not (table["bayes_risk_se"] > NEGLIGIBLE_BAYES_SE).any(),
        "predicted_se": not (table["predicted_se"] > 0).any(),
        "floor_se": not (table["floor_se"] > NEGLIGIBLE_BAYES_SE).any(),
        "prior": table["prior"].isna().all(),
        "bayes_auc": table["bayes_auc"].isna().all(),
        **dict.fromkeys(PILOT_COLUMNS, True),  # the description of the pilot has them
        "sample_size_factor": table["sample_size_factor"].isna().all(),
    }
    table = table.drop(columns=[name for name, needless in is_needless.items() if needless])
    reasons = [reason for reason in table["reason"].unique() if reason]
    marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
    shown = frame_text(table.assign(reason=[marks.get(reason, "") for reason in table["reason"]]))
    notes = "\n".join(f"{mark} {reason}" for reason, mark in marks.items())
    return "\n\n".join(filter(None, [shown, notes]))


def plans(table: pd.DataFrame) -> str:
    """The table without its empty columns, then what must be said of each row, and how to read the rest."""
    optional = ["n_theory", "n_pilot_low", "n_pilot_high", "n_riley", "best", "trivial"]
    empty = [name for name in optional if table[name].isna().all()]
    shown = table.drop(columns=["reason", "failure_rate", *PILOT_COLUMNS, *empty]).assign(
        events=table["events"].round(1)
    )
    has_cases = table["case"].nunique() > 1
    remarks = []
    for row in table[table["reason"] != ""].itertuples():
        case = f" ({row.case_name or f'case {row.case}'})" if has_cases else ""
        remarks.append(f"- {row.estimator}{case}: {row.reason}")
    key = ["n_low to n_high is a 95% interval for the Monte Carlo error alone."]
    if "n_pilot_low" not in empty:
        key.append(
            "n_pilot_low to n_pilot_high is the range over the pilot's 90% confidence interval for the best AUC."
        )
    if "n_riley" not in empty:
        key.append("n_riley is the minimum of Riley et al. for logistic regression, whatever the target is.")
    if "trivial" not in empty:
        key.append(
            "trivial is the measure's value with no data" + ("." if "best" in empty else ", and best the Bayes rule's.")
        )
    parts = [f"The target is {table.attrs['target']}.", frame_text(shown), "\n".join(remarks), "\n".join(key)]
    return "\n\n".join(filter(None, parts))
