"""Winners, verdicts and limits are stated only where the replicates support them."""

import re

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import excessrisk as er
from excessrisk_analysis.report import design, methods, ranking, tables
from excessrisk_analysis.report.outline import Outline
from helpers import ROOT, S, fit_lda, format_summary, get_measure, run

RARE_BINARY = {
    "model": "logistic",
    "dim": 4,
    "binary": [0, 0.3, 0.05, 0.05],
    "coefficients": [0.7, 0.5, 0.5, 0.5],
    "intercept": -2.6,
}
THREE_ON_A_LINE = {"classes": [{"mean": 0, "prior": 0.5}, {"mean": 2, "prior": 0.3}, {"mean": 4, "prior": 0.2}]}


def load_shipped_study(name, **keys):
    import yaml

    return yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_text()) | keys


def run_shipped_study(name, **keys):
    return er.run(load_shipped_study(name, **keys), report=False, progress=False)


def test_no_winner_from_a_selection_of_the_draws():
    results = run(RARE_BINARY, ["logistic", "lda"], 100, replicates=200, measures=["log_loss"])
    assert get_measure(results, "log_loss", "logistic").defined < 100
    [scenario] = ranking.standings(results, "log_loss").scenarios
    assert scenario.ranking is None
    text = format_summary(results)
    assert "lowest mean log loss" not in text
    assert "*" not in text.partition("log loss (")[2].partition("\n\n")[0]
    assert re.search(r"log loss of logistic is undefined in \d+% of its replicates", text)
    assert "separated" in get_measure(results, "log_loss", "logistic").note


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("population", [THREE_ON_A_LINE, {"dim": 1, "separation": 2, "prior": 0.3}])
def test_flat_top_of_a_penalty_neither_refutes_nor_shows_a_limit(population, seed):
    results = run(population, [{"method": "logistic", "ridge": 100}], [250, 500, 750], replicates=1000, seed=seed)
    [verdict] = results.verdicts.itertuples()
    assert results.summary.ratio.min() > 5
    assert verdict.verdict == "inconclusive"
    assert np.isnan(verdict.limit)


@pytest.mark.slow
def test_no_shipped_limit_is_far_from_a_true_constant():
    verdicts = run_shipped_study("sparse_design").verdicts.dropna(subset="limit")
    assert (abs(verdicts.limit - verdicts.predicted) < 0.1 * abs(verdicts.predicted) + 5 * verdicts.limit_se).all()


def test_printed_means_differ_by_their_paired_difference():
    def fit_logistic(x, y, *, weight, rng):
        model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-12).fit(x, y)
        return model.intercept_[0], model.coef_[0]

    results = run({"dim": 3, "separation": 1}, ["logistic", fit_logistic, "qda"], 200, replicates=400)
    means = results.summary.mean_risk
    assert results.summary.variance_reduction[0] > 2
    np.testing.assert_allclose(results.efficiency.difference, means[1:] - means[0], atol=1e-12)
    assert abs(means[1] - means[0]) < 1e-7
    assert results.efficiency.difference_se[0] < 1e-6


def test_difference_is_that_of_the_means_when_replicates_differ():
    results = run(S, ["lda", "qda"], 30, precision=0.01, measures=["brier"])
    brier = get_measure(results, "brier")
    assert brier.replicates.nunique() == 2
    assert brier.difference.iloc[1] == pytest.approx(np.diff(brier["mean"])[0], abs=1e-12)


def test_simulation_and_prediction_are_printed_on_one_scale():
    table = tables.main(run_shipped_study("intercept"))
    scaled, predicted = (table.header.index(title) for title in ("n·E[ℰ]", "Predicted"))
    row = table.rows[-1]
    assert float(row[scaled].split()[0]) == pytest.approx(float(row[predicted]), rel=0.01)
    assert len(row[scaled].split()[0]) <= len("0.12099")


def test_methods_say_that_medians_are_compared_unpaired():
    results = run(S, ["lda", "logistic"], 200, replicates=100, measures=["calibration_slope"])
    paragraph = methods.paragraph(design.Design(results), Outline(results).measures, 1)
    assert "For the calibration slope, medians were compared instead, unpaired" in paragraph


def test_curve_far_from_the_constant_blames_n_and_not_the_replicates():
    population = {"model": "logistic", "dim": 10, "prior": 0.2, "auc": 0.8}
    results = run(population, [{"method": "logistic", "ridge": 10}], [100, 300], replicates=2000)
    last = results.summary.iloc[-1]
    assert abs(last.ratio - 1) > 0.07 + 3 * last.scaled_excess_se / last.predicted
    assert results.verdicts.reason[0].startswith("n is too small")


def test_captions_and_cautions_describe_cells_of_only_fallback_rules():
    results = run({"dim": 20, "separation": 2}, "qda", [10, 20, 30], replicates=20)
    table = tables.exceptional(results)
    assert "Without any" not in table.header
    assert "last column" not in table.caption
    text = format_summary(results)
    assert "qda at n = 10, 20 and 30: only fallback rules." in text
    assert "also play a part" not in text


def test_negative_prediction_is_flagged():
    population = {"dim": 200, "separation": 2, "cov": {"equicorrelated": 0.5}}
    results = run(population, "naive_bayes", 100, replicates=3)
    [cell] = results.summary.itertuples()
    assert cell.floor + cell.predicted / cell.n < 0
    assert "expansion does not apply at this n" in cell.note
    assert "expansion does not apply at this n" in format_summary(results)


def test_inconclusive_declared_constants_are_not_reported_as_passing():
    cases = [{"population.separation": d, "estimators.mine.constant": round(1 / d, 3)} for d in (1, 2, 3)]
    results = run(S, [{"name": "mine", "estimator": fit_lda}], [20, 60], replicates=20, cases=cases)
    assert "Of the 3 declared constants, none was confirmed" in format_summary(results)
    assert [str(label) for label in results.labels.values()] == [f"separation = {d}" for d in (1, 2, 3)]
