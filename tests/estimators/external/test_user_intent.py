"""External code is evaluated as its author meant it."""

import subprocess
import sys
import threading
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_resampling_pipeline
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import excessrisk as er
from excessrisk_sim.estimators.external.scikit_building import built
from excessrisk_sim.study.loading import prepared
from excessrisk_sim.user_code import content
from helpers import S, get_measure, run, study

RARE = S | {"prior": 0.1}
THREE = {"classes": [{"mean": [0, 0]}, {"mean": [2, 0]}, {"mean": [0, 2]}]}


def fit_probabilities(x, y, *, weight, rng):
    model = LinearDiscriminantAnalysis().fit(x, y)
    return model.predict_proba if y.max() > 1 else lambda rows: model.predict_proba(rows)[:, 1]


@pytest.mark.parametrize(("population", "weight"), [(RARE, 9), (THREE, [1, 1, 4])])
def test_probabilities_are_refused_as_scores_and_thresholded_when_declared(population, weight):
    with pytest.raises(er.InputError, match="returns: probability"):
        run(population, [fit_probabilities], 200, replicates=10, weight=weight)
    estimators = [LinearDiscriminantAnalysis(), {"estimator": fit_probabilities, "returns": "probability"}]
    results = run(population, estimators, 200, replicates=10, weight=weight, measures=["log_loss"])
    assert abs(results.efficiency.difference[0]) < 1e-3
    assert abs(get_measure(results, "log_loss").difference.iloc[1]) < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"estimator": lambda x, y, *, weight, rng: lambda rows: np.full(len(rows), y.mean())},
        {"estimator": lambda x, y, *, weight, rng: lambda rows: 1.0 * (rows[:, 0] > 0)},
        {"estimator": fit_probabilities, "returns": "score"},
    ],
    ids=["constant", "decisions", "declared"],
)
def test_other_scores_in_the_unit_interval_run(options):
    assert np.isfinite(run(S, [options], replicates=10).summary.mean_risk).all()


def test_declared_probability_outside_the_unit_interval_fails():
    options = {"estimator": lambda x, y, *, weight, rng: lambda rows: rows[:, 0], "returns": "probability"}
    assert "probabilities in [0, 1]" in run(S, [options], replicates=3).failures[0]


class Booster(LogisticRegression):
    def __init__(self, scale_pos_weight=None, is_unbalance=False):
        super().__init__()
        self.scale_pos_weight = scale_pos_weight
        self.is_unbalance = is_unbalance


@pytest.mark.parametrize(
    "model",
    [
        LinearDiscriminantAnalysis(priors=[0.5, 0.5]),
        BernoulliNB(fit_prior=False),
        make_resampling_pipeline(SMOTE(), LogisticRegression()),
        BalancedRandomForestClassifier(),
        Booster(scale_pos_weight=9),
        Booster(is_unbalance=True),
        GridSearchCV(make_pipeline(GaussianNB()), {"gaussiannb__priors": [None, [0.5, 0.5]]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_rebalanced_model_needs_a_decision_with_costs(model):
    with pytest.raises(er.InputError, match="count twice"):
        prepared(study(RARE, [model], weight=9))
    prepared(study(RARE, [model]))
    prepared(study(RARE, [{"estimator": model, "decision": "predict"}], weight=9))


@pytest.mark.parametrize("model", [GaussianNB(), GaussianNB(priors=[0.9, 0.1]), Booster(scale_pos_weight=1)])
def test_model_that_keeps_the_class_balance_counts_the_cost_once(model):
    assert run(RARE, [model], 2000, replicates=5, weight=9).summary.mean_excess[0] < 0.01


def test_log_loss_survives_probabilities_that_round_to_1():
    population = {"dim": 200, "separation": 2, "cov": {"equicorrelated": 0.8}}
    estimators = [{"method": "naive_bayes", "divisor": "mle"}, GaussianNB(var_smoothing=0)]
    built_in, external = get_measure(run(population, estimators, replicates=4, measures=["log_loss"]), "log_loss")[
        "mean"
    ]
    assert built_in > 5
    assert external == pytest.approx(built_in, rel=1e-6)


@pytest.mark.parametrize(("population", "measures"), [(S, ["log_loss", "calibration_slope"]), (THREE, ["log_loss"])])
def test_cubic_logistic_regression_has_every_measure(population, measures):
    model = make_pipeline(PolynomialFeatures(3), StandardScaler(), LogisticRegression(alpha=0.01, max_iter=2000))
    rows = run(population, [model], replicates=30, measures=measures).measures
    assert (rows.defined == 30).all()
    assert np.isfinite(rows["mean"]).all()


def test_decision_function_that_is_not_the_log_odds_is_not_used():
    class Clipped(LogisticRegression):
        def predict_proba(self, x):
            scores = self.decision_function(x)
            return softmax(np.column_stack([0 * scores, 1000 * scores]), axis=1)

    assert get_measure(run(S, [Clipped()], replicates=3, measures=["log_loss"]), "log_loss").iloc[0]["mean"] > 10


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [("max_samples", 2.0, 2.0), ("max_samples", 2, 2), ("n_estimators", 100.0, 100), ("max_features", 2.0, 2)],
)
def test_whole_float_stays_a_float_where_the_parameter_accepts_one(name, typed, expected):
    forest = {"class": "sklearn.ensemble.RandomForestClassifier"}
    pipeline = {
        "class": "sklearn.pipeline.Pipeline",
        "params": {"steps": [["forest", forest]], f"forest__{name}": typed},
    }
    for model in built(forest | {"params": {name: typed}}), built(pipeline)["forest"]:
        assert repr(getattr(model, name)) == repr(expected)


def test_text_labels_and_experimental_classes_are_accepted():
    logistic = {
        "class": "sklearn.linear_model.LogisticRegression",
        "params": {"class_weight": {"0": 1, "1": 2, "2": 3}},
    }
    params = {"estimator": logistic, "param_grid": {"alpha": [1, 10]}, "cv": 2}
    search = {"method": "sklearn", "class": "sklearn.model_selection.HalvingGridSearchCV", "params": params}
    assert run(THREE, [search], replicates=2).summary.failed[0] == 0


def create_function_with_attribute(value):
    def function():
        return function.value

    function.value = value
    return function


def create_class_with_member(member):
    return type("Holder", (), {"member": member, "__module__": "__main__"})


@pytest.mark.parametrize(
    "create",
    [lambda value: MappingProxyType({"a": value}), lambda value: {"a": value}.values(), create_function_with_attribute],
)
def test_objects_that_differ_have_different_digests(create):
    assert content.digest(create(1)) == content.digest(create(1)) != content.digest(create(2))


def test_object_without_a_fingerprint_equals_only_itself():
    first, second = (create_class_with_member(value for value in [number]) for number in (1, 1))
    assert content.digest(first) == content.digest(first) != content.digest(second)
    first, second = (create_class_with_member(threading.Lock()) for _ in range(2))
    assert content.digest(first) == content.digest(second)


DEFERRED_NAMES = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
lazy import statistics
lazy from math import log
import excessrisk as er
if TYPE_CHECKING:
    from numpy.typing import NDArray

@dataclass
class Rule:
    linear: NDArray
    def score(self, x: NDArray) -> NDArray:
        return x @ self.linear

def fit(x: NDArray, y: NDArray, *, weight, rng):
    return Rule(x[y == 1].mean(axis=0) * statistics.mean([1, log(2)])).score

study = {"population": {"dim": 2, "separation": 2}, "estimators": [fit], "sample_sizes": 50, "replicates": 5}
print(er.run(study, report=False, progress=False).summary.failed[0])
"""


def test_deferred_annotations_and_lazy_imports_run():
    Path("script.py").write_text(DEFERRED_NAMES)
    result = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert result.stdout == "0\n", result.stderr
