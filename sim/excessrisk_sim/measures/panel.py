"""All that a case measures of each fit: the excess risk, and the measures that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.measures.base import Measure, ReadsRows
from excessrisk_sim.measures.excess_risk import (
    EXCESS,
    HALF_DIFFERENCE_PREFIX,
    HALF_DIFFERENCE_REPLICATES,
    NOISE,
    REPLICATE_RISK,
)
from excessrisk_sim.measures.fitted import Anchor, Fitted
from excessrisk_sim.measures.own_numbers import own_columns
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.measures.undefined import CAUSE_PREFIX, UndefinedCause
from excessrisk_sim.numerics.columns import joined
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.sampling.sample import Sample


@dataclass(frozen=True)
class Panel:
    truth: Truth
    measures: list[Measure[Any]]
    points: int | None  # for each replicate, where a value is not exact; by default it grows with n
    fitted_type: type[Fitted]

    def identity(self) -> dict[str, str]:
        """Return the options of each measure as text, by its name. Equal options give equal values."""
        return {measure.name: measure.options.model_dump_json(exclude={"name"}) for measure in self.measures}

    def point_count(self, n: int) -> int:
        return self.fitted_type.count_points(self.truth.problem.population, n, self.points)

    def columns(
        self, fits: Fits, sample: Sample, refit: Callable[[Sample], Fits] | None, anchor: Anchor | None = None
    ) -> dict[str, Floats]:
        """A value for each replicate, by name."""
        fitted = self.fitted_type(
            fits, sample, refit, self.truth, self.point_count(sample.n), sample.first, self.points, anchor
        )
        on_rows = [measure for measure in self.measures if isinstance(measure, ReadsRows)]
        others = [measure for measure in self.measures if measure not in on_rows]
        pieces = fitted.pieces() if others or fits.black_boxes or fitted.integrated else [fitted]
        parts = [self._compute_columns(piece, others) for piece in pieces]
        columns = parts[0] if len(parts) == 1 else joined(parts)
        columns |= {measure.name: measure.values(fitted) for measure in on_rows}
        return columns | own_columns(fits.numbers, [measure.name for measure in self.measures])

    def _compute_columns(self, fitted: Fitted, measures: list[Measure[Any]]) -> dict[str, Floats]:
        values = self._compute_values(fitted, measures)
        columns = {EXCESS: fitted.excess.value, NOISE: fitted.excess.noise, **values}
        for measure in measures:
            is_undefined = np.isnan(values[measure.name])
            if is_undefined.any():
                columns[CAUSE_PREFIX + measure.name] = _find_causes(measure, fitted, is_undefined)
        if values and fitted.has_used_points and fitted.first < HALF_DIFFERENCE_REPLICATES:
            is_included = fitted.first + np.arange(len(fitted)) < HALF_DIFFERENCE_REPLICATES
            with np.errstate(invalid="ignore", divide="ignore"):
                first, second = (self._compute_values(fitted.get_half(half), measures) for half in (0, 1))
                for name in values:
                    # A value that one half cannot give has unbounded noise.
                    differences = np.nan_to_num(
                        (first[name] - second[name]) / 2, nan=np.inf, posinf=np.inf, neginf=np.inf
                    )
                    columns[HALF_DIFFERENCE_PREFIX + name] = np.where(is_included, differences, np.nan)
        return columns

    def _compute_values(self, fitted: Fitted, measures: list[Measure[Any]]) -> dict[str, Floats]:
        """Return the columns whose noise is estimated from half differences."""
        values = {measure.name: measure.values(fitted) for measure in measures}
        if fitted.sample.left_out:
            values[EXCESS] = fitted.excess.value
        if self.truth.has_posterior and not self.truth.has_fixed_bayes_rule:
            values[REPLICATE_RISK] = fitted.risks
        return values


def _find_causes(measure: Measure[Any], fitted: Fitted, is_undefined: NDArray[np.bool_]) -> Floats:
    causes = np.where(is_undefined, float(UndefinedCause.fallback_rule), np.nan)
    for index in np.flatnonzero(is_undefined & fitted.is_fit).tolist():
        causes[index] = measure.find_undefined_cause(fitted, index)
    return causes
