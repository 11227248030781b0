"""What every kind of black box must do."""

import numpy as np
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC, LinearSVC

from excessrisk_sim.estimators.wide_naive_bayes import DiagonalRule
from excessrisk_sim.rules.base import BlackBox
from helpers import S, concrete_subclasses, experiment

POINTS = np.random.default_rng(0).normal(size=(50, 2))
ESTIMATORS = {
    "probabilities": RandomForestClassifier(5),
    "scores": SVC(),
    "function": lambda x, y, **_: lambda rows: np.sin(rows[:, 0] - x.mean()),
    "probability function": {
        "estimator": lambda x, y, **_: lambda rows: np.sin(rows[:, 0] - x.mean()) ** 2,
        "name": "own",
        "returns": "probability",
    },
}
THREE = {"classes": [{"mean": [0, 0]}, {"mean": [2, 0]}, {"mean": [0, 2]}]}
OF_THREE = ESTIMATORS | {
    "scores": LinearSVC(),
    "function": lambda x, y, **_: lambda rows: np.sin(rows[:, :1] - np.arange(3)),
    "probability function": ESTIMATORS["probability function"]
    | {"estimator": lambda x, y, **_: lambda rows: special.softmax(rows[:, :1] * np.arange(3), axis=1)},
}


def black_box(estimator, population=S):
    each = experiment(population, estimator)
    return each.estimator.fit(next(each.sampler(40).draw(0, 1, "rows"))).black_boxes[0]


def test_every_kind_is_covered():
    boxes = [black_box(estimator) for estimator in ESTIMATORS.values()]
    boxes += [black_box(estimator, THREE) for estimator in OF_THREE.values()]
    assert {type(each) for box in boxes for each in (box, box.box)} == concrete_subclasses(BlackBox) - {DiagonalRule}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_value_depends_on_its_own_point_alone_and_rises_with_class_1(name):
    box = black_box(ESTIMATORS[name])
    decisions = box.decisions(POINTS)
    scores = box.scores(POINTS)
    log_odds = box.log_odds(POINTS)
    assert not box.error
    assert scores[decisions].min() > scores[~decisions].max()
    assert np.array_equal(box.decisions(POINTS[5:9]), decisions[5:9])
    np.testing.assert_allclose(box.scores(POINTS[5:9]), scores[5:9])
    assert log_odds is None if name == "scores" else np.array_equal(log_odds > 0, decisions)


@pytest.mark.parametrize("name", OF_THREE)
def test_with_more_classes_the_highest_score_wins_and_the_probabilities_add_up(name):
    box = black_box(OF_THREE[name], THREE)
    decisions = box.decisions(POINTS)
    logs = box.log_odds(POINTS)
    assert np.array_equal(box.scores(POINTS).argmax(axis=1), decisions)
    assert np.array_equal(box.decisions(POINTS[5:6]), decisions[5:6])
    assert logs is None if name == "scores" else np.allclose(np.exp(logs).sum(axis=1), 1)
    assert not box.error
