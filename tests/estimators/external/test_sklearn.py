"""Costs and convergence with scikit-learn's classifiers."""

import importlib

import numpy as np
import pytest

import excessrisk as er
from excessrisk_sim.estimators.external import thresholds
from excessrisk_sim.estimators.external.fit import Formula
from excessrisk_sim.study.loading import load
from helpers import S, experiment, fits_with_rows, run, study

RARE = {"dim": 2, "separation": 2, "prior": 0.1}
WITH_PROBABILITIES = [
    ("linear_model.LogisticRegression", {}),
    ("linear_model.LogisticRegression", {"class_weight": "balanced", "fit_intercept": False}),
    ("linear_model.LogisticRegressionCV", {"cv": 2, "alphas": 2, "scoring": "neg_log_loss"}),
    ("linear_model.SGDClassifier", {"loss": "log_loss", "alpha": 0.01, "random_state": 0}),
    ("linear_model.SGDClassifier", {"loss": "modified_huber", "alpha": 0.01, "average": True, "random_state": 0}),
    ("discriminant_analysis.LinearDiscriminantAnalysis", {}),
]
WITHOUT = [
    ("svm.SVC", {"kernel": "linear"}),
    ("svm.NuSVC", {"kernel": "linear", "nu": 0.3}),
    ("svm.LinearSVC", {"multi_class": "crammer_singer", "random_state": 0}),
    ("svm.LinearSVC", {"fit_intercept": False}),
    ("linear_model.RidgeClassifier", {}),
    ("linear_model.Perceptron", {"random_state": 0}),
]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def sklearn(path, params=None, **options):
    return {"method": "sklearn", "class": f"sklearn.{path}", "params": params, **options}


def models_and_decisions(path, params, decision, weight, separation=2):
    """The model fitted apart, some points, and our decisions at them, for a few replicates."""
    module, _, name = f"sklearn.{path}".rpartition(".")
    population = {"dim": 2, "separation": separation, "prior": 0.3}
    each = experiment(population, sklearn(path, params, decision=decision), weight=weight, sampling="stratified")
    points = 3 * np.random.default_rng(0).normal(size=(2000, 2))
    for x, y, _, rule in fits_with_rows(each, 30, 5):
        yield getattr(importlib.import_module(module), name)(**params).fit(x, y), points, rule(points)[0] > 0


@pytest.mark.parametrize(("weight", "separation"), [(9, 2), (0.2, 2), (1, 2), (2, 0), (1e9, 2)])
@pytest.mark.parametrize(("path", "params"), WITH_PROBABILITIES)
def test_probability_follows_predict_proba(path, params, weight, separation):
    for model, points, ours in models_and_decisions(path, params, "probability", weight, separation):
        probabilities = model.predict_proba(points)
        np.testing.assert_array_equal(ours, weight * probabilities[:, 1] > probabilities[:, 0])


@pytest.mark.parametrize(("path", "params"), WITH_PROBABILITIES + WITHOUT)
def test_predict_follows_predict(path, params):
    for model, points, ours in models_and_decisions(path, params, "predict", weight=9):
        np.testing.assert_array_equal(ours, model.predict(points))


@pytest.mark.parametrize("slope", [2, -0.5])
def test_the_search_finds_the_threshold_of_any_link(slope):
    class Model:
        def predict_proba(self, x):
            one = (1 + np.tanh(slope * (1 + x @ [3, -1]) / 2)) / 2
            return np.column_stack([1 - one, one])

    rows = np.random.default_rng(0).normal(size=(20, 2))
    fit = thresholds.by_probability(Model(), Formula(1.0, np.array([3.0, -1.0])), rows, weight=4)
    expected = np.array([slope + np.log(4), 3 * slope, -slope]) / abs(slope)
    np.testing.assert_allclose([fit.intercept, *fit.linear], expected, atol=1e-6)


def test_the_cost_counts_once():
    huber = {"loss": "modified_huber", "alpha": 0.01, "average": True}
    estimators = [
        sklearn("linear_model.SGDClassifier", huber, name="huber"),
        sklearn("linear_model.LogisticRegression", {"class_weight": "balanced"}, decision="predict"),
    ]
    assert (run(RARE, estimators, 2000, replicates=20, weight=9).summary.mean_excess < 0.01).all()


@pytest.mark.parametrize(
    ("estimator", "weight", "words"),
    [
        (sklearn("svm.LinearSVC"), 9, "decision: predict"),
        (sklearn("svm.LinearSVC", decision="probability"), 1, "no predict_proba"),
        (sklearn("linear_model.LogisticRegression", {"class_weight": "balanced"}), 9, "count twice"),
        (sklearn("linear_model.LogisticRegression", {"class_weight": {1: 1, 2: 9}}), 1, "labels are 0 and 1"),
    ],
)
def test_an_unclear_decision_is_refused(estimator, weight, words):
    with pytest.raises(er.InputError, match=words):
        load(study(RARE, [estimator], weight=weight))


def test_an_unconverged_fit_counts_and_is_quiet(recwarn):
    estimators = [sklearn("linear_model.LogisticRegression", {"max_iter": steps}, name=steps) for steps in (1, 100)]
    summary = run(S, estimators, replicates=10).summary
    assert list(summary.unconverged) == [10, 0]
    assert np.isfinite(summary.mean_excess).all()
    assert not recwarn.list
