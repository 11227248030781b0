"""Detects the parts of a model that change its class balance, and so may already account for the costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external.scikit_building import parameters

# The parameters of scikit-learn, imbalanced-learn, XGBoost, LightGBM and CatBoost, each with its neutral values.
NEUTRAL_VALUES: dict[str, tuple[Any, ...]] = {
    "class_weight": (None,),
    "class_weights": (None,),
    "auto_class_weights": (None, "None"),
    "scale_pos_weight": (None, 1),
    "is_unbalance": (None, False),
    "unbalance": (None, False),
    "unbalanced_sets": (None, False),
    "pos_bagging_fraction": (None, 1),
    "neg_bagging_fraction": (None, 1),
    "fit_prior": (True,),
    "sampling_strategy": (None,),
}
PRIOR_PARAMETERS = ("priors", "class_prior")
PRIOR_TOLERANCE = 0.01  # relative


def find_rebalancing(model: Any, population_priors: Sequence[float]) -> str | None:
    """Return the name of a parameter or resampling step of `model` that changes the class balance, if any."""
    for owner, path, value in parameters(model):
        name = str(path).rpartition("__")[2]
        is_search_grid = isinstance(owner, dict) and isinstance(value, list)
        candidates = value if is_search_grid else [value]
        if any(_changes_balance(name, candidate, population_priors) for candidate in candidates):
            return name
        if resampler := _find_resampler(value):
            return type(resampler).__name__
    return None


def _changes_balance(name: str, value: Any, population_priors: Sequence[float]) -> bool:
    if name in PRIOR_PARAMETERS and value is not None:
        has_same_shape = np.shape(value) == np.shape(population_priors)
        return not (has_same_shape and np.allclose(value, population_priors, rtol=PRIOR_TOLERANCE, atol=0))
    if name not in NEUTRAL_VALUES:
        return False
    return isinstance(value, np.ndarray) or value not in NEUTRAL_VALUES[name]


def _find_resampler(value: Any) -> Any:
    """Search a parameter value, such as the steps of a pipeline, for a resampler."""
    if isinstance(value, list | tuple):
        return next(filter(None, map(_find_resampler, value)), None)
    return value if hasattr(value, "fit_resample") else None
