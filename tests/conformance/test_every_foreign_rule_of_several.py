"""What every wrapped estimator must do with three or more classes."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

from excessrisk_sim.rules.status import Status
from helpers import assert_concatenation_equal, experiment

CLASSES = {"classes": [{"mean": [0, 0]}, {"mean": [2, 0]}, {"mean": [0, 2]}]}


def distances(x, y, *, weight, rng):
    means = np.array([x[y == label].mean(axis=0) for label in range(len(weight))])
    return lambda rows: -np.abs(rows[:, None] - means).sum(axis=2)


@pytest.mark.parametrize(
    "estimator",
    [{"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}, KNeighborsClassifier(1), distances],
    ids=["sklearn", "object", "function"],
)
@pytest.mark.parametrize("n", [1, 5, 40])
def test_no_draw_fails_and_the_division_of_the_work_changes_no_digit(estimator, n):
    each = experiment(CLASSES, estimator, weight=[1, 3, 2], measures="log_loss")
    whole = each.simulate(n, 0, 10).columns
    assert Status.failed not in whole["status"]
    assert (whole["excess"] >= 0).all()
    parts = [each.simulate(n, *span).columns for span in [(0, 1), (1, 10)]]
    assert_concatenation_equal(parts, whole)


def test_wrapped_lda_has_the_risks_of_the_built_in():
    built_in = {"method": "lda", "divisor": "mle"}
    wrapped = LinearDiscriminantAnalysis(solver="lsqr")
    ours, theirs = (experiment(CLASSES, each, weight=[1, 3, 2]).simulate(40, 0, 10) for each in (built_in, wrapped))
    np.testing.assert_allclose(ours.columns["excess"], theirs.columns["excess"], rtol=1e-7)
