"""Why a measure has no value in a replicate. The numbers are stored in results, so they never change."""

from enum import IntEnum

CAUSE_PREFIX = "cause:"  # followed by a measure's name: the column of these codes, which is NaN where it is defined


class UndefinedCause(IntEnum):
    unknown = 0
    fallback_rule = 1
    no_probabilities = 2
    extreme_probabilities = 3
    constant_prediction = 4
    separated_test_rows = 5
    class_never_predicted = 6
    class_not_in_test_rows = 7
    no_coefficients = 8


# Each completes "The measure is undefined because".
EXPLANATIONS = {
    UndefinedCause.unknown: "the fit has no value for it",
    UndefinedCause.fallback_rule: (
        "the sample was separated, singular or lacked a class, and its fallback rule has no probabilities; "
        "a larger n or a penalty avoids that"
    ),
    UndefinedCause.no_probabilities: (
        "the model has no predict_proba; wrap it in sklearn.calibration.CalibratedClassifierCV"
    ),
    UndefinedCause.extreme_probabilities: (
        "the model predicts probabilities of exactly 0 or 1, whose log odds are infinite; raise min_samples_leaf "
        "of a forest, or wrap the model in sklearn.calibration.CalibratedClassifierCV"
    ),
    UndefinedCause.constant_prediction: (
        "the predicted probability is constant, as when a penalty selects no feature; a larger n or a weaker "
        "penalty avoids that"
    ),
    UndefinedCause.separated_test_rows: "the scores separate the classes of the test rows, which are too few",
    UndefinedCause.class_never_predicted: "the rule never predicts that class; `weight` moves its threshold",
    UndefinedCause.class_not_in_test_rows: "the test rows lack a class, because they are too few",
    UndefinedCause.no_coefficients: "the rule has no coefficients to compare with the true ones",
}
