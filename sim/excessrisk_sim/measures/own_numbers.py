"""A fit's own numbers, such as a chosen penalty, which are stored and reported as measures."""

from collections.abc import Collection

from excessrisk_sim.numerics.compiled import Floats

OWN = "own_"  # begins the name of a stored column; the rest is the measure's name
# Columns of the stored and the exported replicates.
TAKEN_NAMES = {"case", "case_name", "estimator", "n", "replicate", "status", "excess", "noise", "quadratic", "risk"}


def own_columns(numbers: dict[str, Floats], measures: Collection[str]) -> dict[str, Floats]:
    """A number that is named like a column or one of the study's measures is reported as `own_` and that name."""
    taken = {*TAKEN_NAMES, *measures}
    return {OWN + (OWN + name if name in taken else name): values for name, values in numbers.items()}
