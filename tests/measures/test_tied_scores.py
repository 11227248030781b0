"""With discrete features, a score of exactly 0 predicts class 0, whatever the rounding."""

import numpy as np
import pytest

from helpers import experiment, fits_with_rows

ONE_BINARY_FEATURE = {"model": "logistic", "dim": 1, "binary": 0.3, "coefficients": 1.85, "intercept": -1}


def test_logistic_rule_follows_the_proportions_of_its_sample():
    each = experiment(ONE_BINARY_FEATURE, "logistic", measures=["sensitivity"])
    sensitivities = each.simulate(30, 0, 300).columns["sensitivity"]
    tie_count = 0
    for sensitivity, (x, y, status, _) in zip(sensitivities, fits_with_rows(each, 30, 300), strict=True):
        if status == 0:
            proportions = np.array([y[x[:, 0].round() == value].mean() for value in (0, 1)])
            tie_count += (proportions == 0.5).any()
            # P(x | Y = 1) is 0.472 for x = 0 and 0.528 for x = 1.
            assert sensitivity == pytest.approx((proportions > 0.5) @ [0.472, 0.528], abs=0.03)
    assert tie_count > 10


def test_given_rule_with_a_score_of_zero_predicts_class_0():
    for slope in 0.1, 0.3, 0.7, 1.0, 1.1:
        rule = {"method": "fixed", "intercept": -slope, "linear": [slope]}
        columns = experiment(ONE_BINARY_FEATURE, rule, measures=["sensitivity"]).simulate(30, 0, 2).columns
        assert not columns["sensitivity"].any()
