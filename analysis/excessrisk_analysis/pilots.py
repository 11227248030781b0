"""What `check`, `predict` and `plan` say about the pilots of a study."""

from collections.abc import Iterable

import pandas as pd

from excessrisk_sim.populations.base import PopulationOptions
from excessrisk_sim.populations.pilot.options import PilotPopulation

PILOT_COLUMNS = ["pilot_rows", "pilot_rows_dropped", "parameters"]


def get_pilot_columns(population: PopulationOptions) -> dict[str, int | None]:
    if not isinstance(population, PilotPopulation):
        return dict.fromkeys(PILOT_COLUMNS) | {"parameters": population.dim}
    counts = [sum(population.counts), population.contents.dropped_row_count, population.dim]
    return dict(zip(PILOT_COLUMNS, counts, strict=True))


def attach_pilots(table: pd.DataFrame, populations: Iterable[PopulationOptions]) -> pd.DataFrame:
    """Return the table with a description of each distinct pilot in `attrs["pilots"]`."""
    table = table.astype({name: "Int64" for name in PILOT_COLUMNS if name in table})
    descriptions = [each.describe() for each in populations if isinstance(each, PilotPopulation)]
    table.attrs["pilots"] = list(dict.fromkeys(descriptions))
    return table
