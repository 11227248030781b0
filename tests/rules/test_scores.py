"""Operations on coefficients, against the same operations on the scores at points."""

import numpy as np
import pytest

from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(20, 3))
INTERCEPTS = RNG.normal(size=4)
SLOPES = RNG.normal(size=(4, 3))
MATRICES = RNG.normal(size=(4, 3, 3))  # not symmetric
LINEAR = Scores.of(INTERCEPTS, SLOPES)
QUADRATIC = Scores.of(INTERCEPTS, SLOPES, MATRICES)


def test_a_score_is_its_formula():
    expected = INTERCEPTS[:, None] + SLOPES @ POINTS.T + np.einsum("pi,rij,pj->rp", POINTS, MATRICES, POINTS)
    np.testing.assert_allclose(QUADRATIC(POINTS), expected)


@pytest.mark.parametrize("first", [LINEAR, QUADRATIC])
@pytest.mark.parametrize("second", [LINEAR * 0.3, QUADRATIC * 0.3])
def test_arithmetic(first, second):
    amounts = np.arange(4.0)
    np.testing.assert_allclose((first - second)(POINTS), first(POINTS) - second(POINTS))
    np.testing.assert_allclose((first * amounts)(POINTS), first(POINTS) * amounts[:, None])
    moved = first(POINTS) + amounts[:, None] * second[:1](POINTS)
    np.testing.assert_allclose(first.moved(amounts, second[:1])(POINTS), moved)
    np.testing.assert_allclose(Scores.joined([first, second])(POINTS), np.vstack([first(POINTS), second(POINTS)]))


@pytest.mark.parametrize("scores", [LINEAR, QUADRATIC])
def test_a_change_of_coordinates(scores):
    origin = SLOPES[0]
    np.testing.assert_allclose(scores.about(origin)(POINTS), scores(origin + POINTS))
    np.testing.assert_allclose(scores.about(origin, SLOPES[1])(POINTS), scores(origin + POINTS * SLOPES[1]))
    np.testing.assert_allclose(scores.about(origin, MATRICES[0])(POINTS), scores(origin + POINTS @ MATRICES[0].T))


def test_a_constant_rule_predicts_one_class_everywhere():
    scores = QUADRATIC * 1.0
    scores.make_constant([0, 2], [True, False])
    assert (scores(100 * POINTS)[0] > 0).all()
    assert (scores(100 * POINTS)[2] < 0).all()
    assert list(scores.is_curved()) == [False, True, False, True]


def test_statuses_keep_the_numbers_that_results_folders_hold():
    stored = ["ok", "one_class", "singular", "separated", "failed", "unconverged"]
    assert [Status(number).name for number in range(len(stored))] == stored


def test_the_largest_coefficient_may_be_in_any_part():
    scores = Scores.of([-5.0, 1.0, 1.0], np.array([[1.0], [-6.0], [1.0]]), np.array([[[1.0]], [[1.0]], [[-7.0]]]))
    assert list(scores.largest()) == [5, 6, 7]
