"""The methods `sklearn` and `object` with three or more classes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external import thresholds
from excessrisk_sim.estimators.external.attributes import attribute
from excessrisk_sim.estimators.external.class_rebalancing import PRIOR_PARAMETERS
from excessrisk_sim.estimators.external.fit import Fit
from excessrisk_sim.estimators.external.objects import GivenModel, ObjectOptions
from excessrisk_sim.estimators.external.scikit import Sklearn, SklearnOptions
from excessrisk_sim.estimators.external.scikit_building import parameters
from excessrisk_sim.estimators.external.scikit_fitting import FitsModel, ModelOptions, is_linear
from excessrisk_sim.estimators.several.external import SeveralExternal
from excessrisk_sim.estimators.several.numbering import Numbering
from excessrisk_sim.estimators.several.scikit_rule import SeveralFittedModel
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.rules.base import Coefficients


class SeveralFitsModel[Options: ModelOptions](SeveralExternal[Options], FitsModel[Options]):
    def fit_model(self, new_model: Callable[[], Any], x: Floats, y: Ints) -> Fit:
        numbering = Numbering.of(y, self.problem.population.class_count)
        if numbering.is_complete:
            return self._fitted(new_model(), x, y, numbering)
        try:
            return self._fitted(_for_present_classes(new_model(), numbering), x.copy(), y, numbering)
        except Exception:  # some libraries, such as XGBoost, accept only consecutive labels
            renumbered = numbering.consecutive()
        try:
            return self._fitted(_for_present_classes(new_model(), renumbered), x, y, renumbered)
        except Exception as failure:
            failure.add_note(numbering.lacks())
            raise

    def _fitted(self, model: Any, x: Floats, y: Ints, numbering: Numbering) -> Fit:
        model.fit(x, numbering.numbers(y))
        numbers = {path: _attribute(model, path, numbering) for path in self.options.attributes}
        return self._rule_by_class(model, numbering)._replace(numbers=numbers)

    def _rule_by_class(self, model: Any, numbering: Numbering) -> Fit:
        weights = np.array(self.problem.weights) if self.decision == "probability" else None
        offsets = np.zeros_like(self.log_costs) if weights is None else self.log_costs
        box = SeveralFittedModel(model, self.problem.population.coordinates, weights, numbering)
        # The coefficients of an SVC are those of pairs of classes, which vote.
        if is_linear(model) and not hasattr(model, "dual_coef_"):
            is_softmax = _is_softmax(model, numbering)
            if is_softmax or weights is None:
                intercept = np.broadcast_to(model.intercept_, len(np.atleast_2d(model.coef_)))
                scores = self.formula(numbering, intercept, model.coef_)
                box.coefficients = Coefficients.certain
                return Fit(scores.plus(offsets), own_score=scores, black_box=None if is_softmax else box)
        if not box.has_smooth_score:
            return Fit(None, black_box=box)
        return self.probed_by_class(box, offsets, numbering)


def _is_softmax(model: Any, numbering: Numbering) -> bool:
    """Whether scikit-learn documents its probabilities as the softmax of its linear scores."""
    if len(numbering.present) == 2:
        return thresholds.scores_log_odds(model)
    name = type(model).__name__
    return name == "LinearDiscriminantAnalysis" or name.startswith("LogisticRegression")


def _for_present_classes(model: Any, numbering: Numbering) -> Any:
    """scikit-learn refuses a weight or a prior for a class that the sample lacks, so those are left out."""
    present = numbering.present
    for owner, name, value in list(parameters(model)):
        if not hasattr(owner, "set_params"):
            continue
        if name == "class_weight" and isinstance(value, dict):
            numbered = zip(numbering.numbers(present).tolist(), present.tolist(), strict=True)
            owner.set_params(class_weight={number: value.get(label, 1.0) for number, label in numbered})
        elif name in PRIOR_PARAMETERS and np.shape(value) == numbering.is_present.shape:
            priors = np.asarray(value)[present]
            owner.set_params(**{name: priors / priors.sum()})
    return model


def _attribute(model: Any, path: str, numbering: Numbering) -> float:
    """Where a class is absent, a position that only more classes have is undefined."""
    try:
        return attribute(model, path)
    except IndexError:
        if numbering.is_complete:
            raise
        return math.nan


class SeveralSklearn(SeveralFitsModel[SklearnOptions], Sklearn):
    pass


class SeveralGivenModel(SeveralFitsModel[ObjectOptions], GivenModel):
    pass
