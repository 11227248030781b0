"""What can be found wrong with a scikit-learn model before any work."""

import importlib.util
import io
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np

from excessrisk_sim.estimators.base import Surroundings
from excessrisk_sim.estimators.external.attributes import attribute
from excessrisk_sim.estimators.external.class_rebalancing import find_rebalancing
from excessrisk_sim.estimators.external.scikit_building import parameters
from excessrisk_sim.options.fields import found
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.words import listing, value_in_words
from excessrisk_sim.user_code.snapshot import global_generators_restored, seed_global_generators

TRIAL_ROWS = 20  # of each class
THRESHOLD_MODELS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")


def require_sklearn(key: str) -> None:
    if not importlib.util.find_spec("sklearn"):
        raise Refusal("needs scikit-learn: install the package with its extra 'sklearn'", key)


def are_equal(weights: Sequence[float]) -> bool:
    return len(set(weights)) == 1


def _in_words(weights: Sequence[float]) -> str:
    """As the key `weight` gives them."""
    return f"{weights[1]:g}" if len(weights) == 2 else value_in_words(tuple(weights))


def check_model(model: Any, decision: str | None, surroundings: Surroundings, key: str) -> None:
    """`key` is the option that gave the model."""
    weights = surroundings.weights
    if not _is_classifier(model):
        raise Refusal(f"{type(model).__name__} is not a scikit-learn classifier such as sklearn.svm.SVC", key)
    class_weights = [
        value for _, name, value in parameters(model) if str(name).endswith("class_weight") and value is not None
    ]
    labels = range(len(weights))
    for each in class_weights:
        if isinstance(each, dict) and not each.keys() <= set(labels):
            raise Refusal(f"the labels are {listing(map(str, labels))} ({found(each)})", "params", "class_weight")
    # A model that has no `predict` yet, such as a stack, shows its methods only once it is fitted.
    has_probabilities = hasattr(model, "predict_proba") or not hasattr(model, "predict")
    _check_decision(decision, find_rebalancing(model, surroundings.priors), weights, has_probabilities, key)
    if not decision and not are_equal(weights) and _sets_threshold(model):
        raise Refusal(
            f"sets its own threshold, which the cost {_in_words(weights)} would replace; add 'decision: predict' "
            "to judge its own predictions, or 'decision: probability' to weigh its probabilities by the cost instead",
            key,
        )


def _sets_threshold(model: Any) -> bool:
    parts = [model, *(owner for owner, _, _ in parameters(model))]
    return any(type(part).__name__ in THRESHOLD_MODELS for part in parts)


def _is_classifier(model: Any) -> bool:
    """One that does not say what it is, as a user's own class may not, is taken at its methods."""
    from sklearn.base import is_classifier, is_clusterer, is_outlier_detector, is_regressor

    has_methods = hasattr(model, "fit") and hasattr(model, "predict")
    if not hasattr(model, "__sklearn_tags__"):
        return has_methods
    if not has_methods:
        return hasattr(type(model), "predict") and is_classifier(model)
    is_other = is_regressor(model) or is_clusterer(model) or is_outlier_detector(model)
    return not is_other and model.__sklearn_tags__().estimator_type != "density_estimator"


def _check_decision(
    decision: str | None, rebalancing: str | None, weights: Sequence[float], has_probabilities: bool, key: str
) -> None:
    if decision == "probability" and not has_probabilities:
        raise Refusal("this model has no predict_proba; use 'decision: predict'", "decision")
    if decision or are_equal(weights):
        return
    if not has_probabilities:
        raise Refusal(
            f"gives no probabilities to weigh by the cost {_in_words(weights)}, so weight must be 1 unless you add "
            "'decision: predict' to judge its own predictions; class_weight in params can tell it the costs",
            key,
        )
    if rebalancing:
        raise Refusal(
            f"{rebalancing} changes the class balance, so with weight {_in_words(weights)} the cost could count "
            "twice; add 'decision: predict' to judge the model's own predictions, or 'decision: probability' to "
            "weigh its probabilities by the cost as well",
            "params",
            rebalancing,
        )


def try_fit(model: Any, attributes: Sequence[str], dim: int, class_count: int) -> None:
    """Only a fit shows whether the parameters are valid and the attributes exist."""
    labels = np.arange(TRIAL_ROWS * class_count) % class_count
    rows = np.random.default_rng(0).normal(size=(len(labels), dim)) + labels[:, None]
    with global_generators_restored(), warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        seed_global_generators(0)
        try:
            model.fit(rows, labels)
        except Exception as error:
            message = " ".join(str(error).split())
            # A search wraps its fits' errors in one of its own, which ends with theirs.
            _, named, cause = f"{type(error).__name__}: {message}".rpartition("InvalidParameterError: ")
            if named or message.startswith("Invalid parameter"):
                raise Refusal(cause if named else message, "params") from None
            return  # perhaps it is these rows; the replicates will tell
    for index, path in enumerate(attributes):
        try:
            attribute(model, path)
        except (AttributeError, LookupError, TypeError) as error:
            raise Refusal(str(error), "attributes", index) from None
