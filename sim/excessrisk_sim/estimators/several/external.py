"""What the loop in `external/base.py` does differently with three or more classes."""

import numpy as np
from scipy import special

from excessrisk_sim.estimators.external.base import External, ExternalOptions
from excessrisk_sim.estimators.external.fit import Fit, Formula, finite
from excessrisk_sim.estimators.several import probing
from excessrisk_sim.estimators.several.numbering import Numbering
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import BlackBox, Coefficients
from excessrisk_sim.rules.several import SeveralFits


class SeveralExternal[Options: ExternalOptions](External[Options]):
    fits_type = SeveralFits

    @property
    def log_costs(self) -> Floats:
        return np.log(self.problem.weights)

    def formula(
        self, numbering: Numbering, intercept: object, linear: object, quadratic: object | None = None
    ) -> Formula:
        """From the coefficients that the code gave. Those of an absent class are ignored."""
        intercepts = numbering.by_label(intercept, (), "intercept", absent=-np.inf)
        require_scores(intercepts, "intercept")
        if np.isneginf(intercepts).all():
            raise ValueError("intercept is −infinity for every class that the draw has")
        slopes = self._finite(numbering, linear, (self.dim,), "linear")
        if quadratic is None:
            return Formula(intercepts, slopes)
        return Formula(intercepts, slopes, self._finite(numbering, quadratic, (self.dim, self.dim), "quadratic"))

    def _finite(self, numbering: Numbering, value: object, shape: tuple[int, ...], name: str) -> Floats:
        parts = numbering.by_label(value, shape, name, absent=0.0)
        return finite(parts, parts.shape, name)

    def probed_by_class(self, box: BlackBox, offsets: Floats, numbering: Numbering) -> Fit:
        """With coefficients, if its scores have them and it predicts the class in which score + offset is highest."""
        scores = probing.recognised(box, offsets, numbering.present, self._probe_points)
        if scores is None:
            return Fit(None, black_box=box)
        box.coefficients = Coefficients.probed
        scores = self.problem.population.coordinates.to_user(scores)
        own = Formula(scores.intercept, scores.linear, scores.quadratic)
        return Fit(own.plus(offsets), own_score=own, black_box=box)

    def _signature(self, fit: Fit) -> Floats:
        """The probabilities at a few points, which are finite and free of any term that the scores share."""
        if fit.rule is not None:
            points = self.problem.population.coordinates.points_to_user(self._probe_points)
            return np.asarray(special.softmax(fit.rule.as_scores()(points).T - self.log_costs, axis=1))
        assert fit.black_box is not None
        logs = fit.black_box.log_odds(self._probe_points)
        return fit.black_box.decisions(self._probe_points).astype(float) if logs is None else np.exp(logs)


def require_scores(values: Floats, name: str) -> None:
    """−∞ is a score: the log of a zero count."""
    if not (values < np.inf).all():
        raise ValueError(f"{name} holds NaN or +infinity for a class that the draw has")
