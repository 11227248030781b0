"""The plans of a whole study, and their table."""

from typing import Any, NamedTuple

import pandas as pd

from excessrisk_analysis.labels import case_columns, case_labels
from excessrisk_analysis.pilots import attach_pilots
from excessrisk_analysis.planning.curve import Workshop
from excessrisk_analysis.planning.plans import SIZES, Plan
from excessrisk_analysis.planning.quantity import unknown_measure, with_only_the_target
from excessrisk_analysis.planning.target import Target
from excessrisk_sim.errors import InputError
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.study.loading import Study

LARGEST_WHOLE = 2**62


class Entry(NamedTuple):
    heading: str
    columns: dict[str, Any]  # that name its case and estimator
    plan: Plan


def plans_of(study: Study, target: Target, workshop: Workshop) -> list[Entry]:
    labels = case_labels(study.cases)
    entries = []
    for case in study.cases:
        settings = with_only_the_target(case.settings, target)
        for name, experiment in experiments_of(settings).items():
            columns = case_columns(case.number, case.varied, case.name) | {"estimator": name}
            plan = Plan.begun(experiment, settings, target, workshop)
            entries.append(Entry(labels[case.number].after(name), columns, plan))
    workshop.progress.expect(sum(entry.plan.expected_seconds() for entry in entries))
    for entry in entries:
        entry.plan.complete()
    if not any(entry.plan.is_reported for entry in entries):
        raise InputError(unknown_measure(study.cases[0].settings, target.measure))
    return entries


def table(entries: list[Entry]) -> pd.DataFrame:
    rows = pd.DataFrame([entry.columns | entry.plan.row() for entry in entries])
    rows = rows.astype({name: "Int64" for name in SIZES if not (rows[name].astype(float) > LARGEST_WHOLE).any()})
    rows = attach_pilots(rows, (entry.plan.curve.settings.population for entry in entries))
    first = entries[0].plan
    rows.attrs["target"] = first.asked.in_words(first.curve.quantity.title)
    return rows
