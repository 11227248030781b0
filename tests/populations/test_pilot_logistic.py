"""The pilot's own predictors with outcomes from a logistic model, against plain sums and general optimisers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import excessrisk as er
from excessrisk_analysis.planning.riley import compute_criteria
from excessrisk_sim.errors import InputError
from excessrisk_sim.study.loading import load
from helpers import cli, run, study, write
from helpers_pilots import pilot, pilot_frame


def draw_clinical(row_count, slopes=(0.05, 0.3, 0.8, 0.6)):
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [rng.normal(60, 10, row_count).round(), rng.lognormal(size=row_count), rng.random((row_count, 2)) < 0.3]
    )
    y = rng.random(row_count) < special.expit(x @ slopes - 5)
    return pd.DataFrame(x, columns=["age", "marker", "a", "b"]).assign(outcome=y.astype(int))


FRAME = draw_clinical(300)
X = FRAME.drop(columns="outcome").to_numpy()
Y = FRAME.outcome.to_numpy()


def fit_reference():
    """Return χ² and the true probability of each row."""
    design = np.column_stack([np.ones(len(X)), stats.zscore(X)])

    def compute_log_likelihood(coefficients):
        return stats.bernoulli.logpmf(Y, special.expit(design @ coefficients)).sum()

    def compute_loss(coefficients):
        p = special.expit(design @ coefficients)
        return -compute_log_likelihood(coefficients) - np.linalg.slogdet(design.T * p * (1 - p) @ design)[1] / 2

    firth = optimize.minimize(compute_loss, np.zeros(5), jac="3-point", tol=1e-9).x
    chi_square = 2 * (compute_log_likelihood(firth) - stats.bernoulli.logpmf(Y, Y.mean()).sum())
    scores = np.sqrt(1 - 4 / chi_square) * design[:, 1:] @ firth[1:]
    intercept = optimize.brentq(lambda value: special.expit(value + scores).mean() - Y.mean(), -9, 9)
    return chi_square, special.expit(intercept + scores)


CHI_SQUARE, ETA = fit_reference()
LABELS = np.repeat([0, 1], len(X))


def get_weights(prior):
    return np.concatenate([(1 - prior) * (1 - ETA) / (1 - ETA).sum(), prior * ETA / ETA.sum()])


@pytest.mark.parametrize("prior", [Y.mean(), 0.05])
def test_the_best_values_are_sums_over_the_rows(prior):
    [row] = er.predict(study(pilot(FRAME, prior=prior), "logistic", weight=3)).itertuples()
    weights = get_weights(prior)
    assert row.bayes_risk == pytest.approx((weights.reshape(2, -1) * [[1], [3]]).min(axis=0).sum(), rel=1e-5)
    assert row.bayes_auc == pytest.approx(roc_auc_score(LABELS, np.tile(ETA, 2), sample_weight=weights), rel=1e-5)
    assert (row.pilot_rows, row.pilot_rows_dropped, row.parameters, row.floor) == (300, 0, 4, 0)
    assert "discrete" in row.reason


@pytest.mark.parametrize(
    ("estimator", "model"),
    [
        ("logistic", LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10)),
        (GaussianNB(), GaussianNB()),
        ({"method": "naive_bayes", "divisor": "mle"}, GaussianNB(var_smoothing=0)),
    ],
)
def test_every_measure_is_a_sum_over_the_rows(estimator, model):
    measures = ["auc", "brier", "calibration_slope", "sensitivity"]
    results = run(pilot(FRAME, prior=0.4), estimator, 500, replicates=3, measures=measures, weight=2)
    weights = get_weights(0.4)
    for row in results.replicates().itertuples():
        sample = er.rows(study(pilot(FRAME, prior=0.4), estimator, 500, weight=2), row.estimator, 500, row.replicate)
        p = np.tile(model.fit(sample.drop(columns="y").to_numpy(), sample.y).predict_proba(X)[:, 1], 2)
        calibration = LogisticRegression(alpha=0, tol=1e-10).fit(special.logit(p)[:, None], LABELS, weights)
        assert row.risk == pytest.approx(weights * (1 + LABELS) @ ((p > 1 / 3) != LABELS), rel=1e-4)
        assert row.auc == pytest.approx(roc_auc_score(LABELS, p, sample_weight=weights), rel=1e-4)
        assert row.brier == pytest.approx(weights @ (p - LABELS) ** 2, rel=1e-4)
        assert row.sensitivity == pytest.approx(weights * LABELS @ (p > 1 / 3) / 0.4, rel=1e-4)
        if estimator == "logistic":
            assert row.calibration_slope == pytest.approx(calibration.coef_[0, 0], rel=1e-3)
    assert not results.measures.integration_noise.any()


@pytest.mark.parametrize("noise", [0, 0.2])
def test_rows_are_drawn_with_replacement_and_labels_from_the_model(noise):
    sample = er.rows(study(pilot(FRAME), "logistic", 100_000, training={"label_noise": noise}), "logistic", 100_000, 0)
    ages = sample.x1
    products = ages * sample.y
    assert products.mean() == pytest.approx(
        np.mean(X[:, 0] * (noise + (1 - 2 * noise) * ETA)), abs=4 * stats.sem(products)
    )
    assert ages.mean() == pytest.approx(X[:, 0].mean(), abs=4 * stats.sem(ages))


def test_the_interval_inverts_the_noncentral_chi_square():
    factors = np.array(load(study(pilot(FRAME))).cases[0].settings.population.compute_strength_interval())
    assert stats.ncx2.cdf(CHI_SQUARE, 4, factors**2 * CHI_SQUARE) == pytest.approx([0.95, 0.05], abs=1e-4)


def test_a_pilot_without_signal_or_without_overlap_is_refused():
    with pytest.raises(InputError, match="shows no signal"):
        load(study(pilot(pilot_frame(12, 12, dim=8, separation=0, seed=1))))
    separable = FRAME.assign(outcome=FRAME.age + 10 * FRAME.marker > 75)
    with pytest.raises(InputError, match=r"is separable.*`features`"):
        load(study(pilot(separable)))
    assert er.predict(study(pilot(separable, features=["age", "marker"]))).bayes_auc[0] > 0.99


def test_skewed_and_binary_predictors_give_the_true_auc_where_gaussian_classes_do_not():
    slopes = np.array([0.02, 0.5, 0.5, 0.5])
    frame = draw_clinical(30_000, slopes)
    true_auc = roc_auc_score(frame.outcome, frame.drop(columns="outcome") @ slopes)
    table = er.predict(study(pilot(frame), grid={"population.use": ["logistic", "gaussian"]}))
    assert table.bayes_auc[0] == pytest.approx(true_auc, abs=0.01)
    assert table.bayes_auc[1] - table.bayes_auc[0] > 0.02


def test_rileys_criteria_are_those_of_the_published_example():
    assert compute_criteria(0.288, 24, 0.174) == [623, 662, 221]


@pytest.mark.slow
def test_every_command_and_page_states_what_was_used():
    FRAME.assign(id=FRAME.index, age=FRAME.age.mask(FRAME.index < 7)).to_csv("pilot.csv", index=False)
    path = write("s.yaml", pilot("pilot.csv"), ["logistic", "lda"], replicates=20)
    single = write("one.yaml", pilot("pilot.csv"), "logistic")
    target = ["--measure", "calibration_slope", "--at-least", 0.85, "--assurance", 0.8]
    texts = [cli("check", path).output, cli("predict", path).output]
    texts.append(cli("plan", single, *target, "--page", "plan.html").output)
    assert "takes logistic regression to be true" in cli("run", path).output
    texts += [Path(name).read_text() for name in ("results/s/report.html", "plan.html")]
    for text in texts:
        assert all(
            words in text for words in ["age (numeric)", "id (an identifier)", "7 rows were left", "An event is"]
        )
    page = texts[-1]
    assert all(words in page for words in ["after excluding 7", "Riley", "slope of 0.85 means", "a logistic model"])
    assert not re.search("Mahalanobis|divisor|class 1", page)
