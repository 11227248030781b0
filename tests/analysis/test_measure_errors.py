"""Coverage of the measures' standard errors, and measures that have no value or no mean."""

import numpy as np
import pytest
from scipy.special import logit
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier

from excessrisk_analysis.measure_means import Mean, defined
from helpers import S, experiment, format_summary, get_measure, plan, run

RUN_COUNT = 400
MEASURES = ["log_loss", "brier", "auc", "calibration_slope", "calibration_intercept", "sensitivity", "mape"]


def create_classes(priors):
    angles = 2 * np.pi * np.arange(len(priors)) / len(priors)
    means = 1.4 * np.column_stack([np.cos(angles), np.sin(angles)])
    return {"classes": [{"mean": mean.tolist(), "prior": prior} for mean, prior in zip(means, priors, strict=True)]}


def compute_z_scores(values, replicate_count):
    """Return the z-scores of the means of many short runs, with our standard error and with the plain one."""
    rng = np.random.default_rng(0)
    z_scores = []
    for _ in range(RUN_COUNT):
        mean = Mean()
        mean.add(defined(rng.choice(values, replicate_count)))
        value, se = mean.estimate({})
        z_scores.append(abs(value - np.nanmean(values)) / np.array([se, mean.sd / np.sqrt(mean.count)]))
    return np.transpose(z_scores)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("population", "estimator", "n", "measures"),
    [
        ({"dim": 5, "separation": 2.5}, "logistic", 50, MEASURES),
        ({"dim": 7, "separation": 2, "prior": 0.3}, "logistic", 70, MEASURES),
        ({"model": "logistic", "dim": 6, "prior": 0.15, "auc": 0.85}, "logistic", 120, MEASURES),
        ({"dim": 12, "separation": 3}, "lda", 36, [*MEASURES, "coefficient_error"]),
        (create_classes([0.4, 0.3, 0.25, 0.05]), "logistic", 80, ["log_loss"]),
    ],
)
def test_intervals_cover(population, estimator, n, measures):
    count = 12_000 if "classes" in population else 60_000
    columns = experiment(population, estimator, measures=measures).simulate(n, 0, count).columns
    for name in measures:
        for replicate_count in 50, 500:
            z_scores, plain_z_scores = compute_z_scores(columns[name], replicate_count)
            assert np.mean(z_scores > 1.96) <= 0.08, name
            assert np.mean(z_scores > 5) <= 0.005, name
            assert np.isnan(z_scores).mean() < 0.02, name
            if name == "log_loss" and replicate_count == 50:
                assert np.mean(plain_z_scores > 1.96) > 0.08


def test_infinite_mean_has_no_standard_error_and_is_shown_by_its_median():
    results = run(create_classes([0.5, 0.43, 0.07]), ["qda", "lda"], 100, replicates=100, measures=["log_loss"])
    qda = get_measure(results, "log_loss", "qda")
    assert (qda["mean"], np.isnan(qda.mean_se), qda.q50 < 2) == (np.inf, True, True)
    assert np.isfinite(get_measure(results, "log_loss", "lda").mean_se)
    assert "Median log loss" in format_summary(results)


def test_coefficient_error_has_no_mean_where_samples_can_be_nearly_separated():
    results = run({"dim": 5, "separation": 2.5}, "logistic", [100, 1000], replicates=50, measures=["coefficient_error"])
    assert get_measure(results, "coefficient_error").mean_se.isna().tolist() == [True, False]


def test_undefined_slope_names_its_cause_and_a_remedy():
    results = run(S, [RandomForestClassifier(10)], 50, replicates=3, measures=["calibration_slope"])
    assert "exactly 0 or 1" in get_measure(results, "calibration_slope").iloc[0].note
    assert "min_samples_leaf" in format_summary(results)


@pytest.mark.parametrize("population", [S | {"prior": 0.3}, S | {"prior": 0.3, "df": 6}])
def test_constant_prediction_has_a_calibration_intercept(population):
    estimators = [DummyClassifier(strategy="uniform"), {"method": "fixed", "intercept": -2, "linear": [0, 0]}]
    results = run(population, estimators, 50, replicates=20, measures=["calibration_intercept", "calibration_slope"])
    np.testing.assert_allclose(
        get_measure(results, "calibration_intercept")["mean"], logit(0.3) + np.array([0, 2]), atol=0.01
    )
    assert get_measure(results, "calibration_slope").note.str.contains("constant").all()


@pytest.mark.slow
def test_plan_passes_over_sizes_at_which_a_lasso_selects_nothing():
    params = {"alpha": 30, "l1_ratio": 1, "solver": "newton-cd"}
    lasso = {"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression", "params": params}
    population = {"model": "logistic", "dim": 5, "prior": 0.2, "auc": 0.8}
    row = plan(population, [lasso], target={"measure": "calibration_slope", "at_least": 0.85, "at_most": 1.5})
    assert row.n_simulated == pytest.approx(1540, rel=0.1)
