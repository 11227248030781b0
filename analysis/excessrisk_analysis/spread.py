"""The standard deviation and quantiles of one column between fits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from excessrisk_analysis.integration_noise import Noise, estimate_noise, format_noise_note
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.run.record import CaseRecord, Cell


@dataclass(frozen=True)
class Spread:
    """Net of the noise of the test points. A value that this noise hides is NaN, and `note` then says so."""

    sd: float
    quantiles: dict[float, float]  # by level
    noise: Noise
    required_points: float = math.nan
    note: str = ""


def compute_spread(
    chunks: Iterable[Columns],
    column: str,
    variance: float,
    quantiles: dict[float, float],
    count: int,
    case: CaseRecord,
    cell: Cell,
) -> Spread:
    """`variance` and `quantiles` are those of the `count` values that are stored in `column`."""
    is_pilot = case.has_finite_population
    noise = Noise()
    if count > 1:
        noise = estimate_noise(next(iter(chunks)), column, variance, (quantiles[0.1], quantiles[0.9]), count, is_pilot)
    sd = noise.compute_sd(variance)
    if not noise.hides_quantiles:
        return Spread(sd, noise.correct_quantiles(quantiles), noise)
    required_points = math.nan if is_pilot else noise.get_required_points(cell.points)
    note = format_noise_note(required_points, is_pilot)
    return Spread(sd, noise.correct_quantiles(quantiles), noise, required_points, note)
