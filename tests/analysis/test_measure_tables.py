"""`measures.csv`, and the columns of the summary that describe the risk."""

import math
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import excessrisk as er
from excessrisk_analysis import quantiles
from excessrisk_analysis.measure_means import Mean, Shift
from excessrisk_sim.run import stored
from helpers import CURVED, ROOT, SKEWED, S, cli, run, write
from helpers_tables import rewrite_blocks

LEVELS = {"q10": 0.1, "q20": 0.2, "q50": 0.5, "q80": 0.8, "q90": 0.9}
TREE = {"name": "tree", "method": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier", "params": {"max_depth": 3}}
BAYES = {"method": "fixed", "intercept": 0, "linear": [1, 0]}


def row_of(results, estimator, measure, position=0):
    return results.curve(0, estimator).measures[measure][position]


def by_estimator(results, measure):
    return results.replicates().pivot(index="replicate", columns="estimator", values=measure)


def test_rows_describe_the_replicates_that_are_defined():
    asked = ["auc", "brier", {"measure": "calibration_slope", "name": "slope"}]
    results = run(S, ["lda", "logistic"], 20, replicates=600, measures=asked)
    assert list(results.curves[0].measures) == results.measure_names == ["risk", "auc", "brier", "slope"]
    assert results.kind_of("slope").better == "nearer"
    for measure in "auc", "brier", "slope":
        values = by_estimator(results, measure)
        row = row_of(results, "logistic", measure)
        own = values["logistic"].dropna()
        paired = (values["logistic"] - values["lda"]).dropna()
        assert (row.replicates, row.defined) == (600, len(own))
        assert (row.mean, row.sd, row.difference) == pytest.approx((own.mean(), own.std(), paired.mean()))
        assert [getattr(row, name) for name in LEVELS] == pytest.approx(own.quantile(list(LEVELS.values())).tolist())
        assert 0.9999 < row.mean_se / own.sem() < 1.6
        assert 0.9999 < row.difference_se / paired.sem() < 1.6
    assert row_of(results, "logistic", "brier").defined < row_of(results, "logistic", "auc").defined == 600
    written = pd.read_csv("results/study/measures.csv")
    pd.testing.assert_frame_equal(
        written.drop(columns="case_name").fillna({"note": ""}), results.measures.drop(columns="case_name")
    )


@pytest.mark.parametrize("population", [S, SKEWED])
def test_the_risk_agrees_with_the_summary(population):
    results = run(population, ["lda", "logistic"], [6, 200], replicates=500, measures="error")
    summary = results.summary
    risks = results.replicates().groupby(["estimator", "n"])["risk"]
    for name in "risk", "error":
        rows = results.measures[results.measures["measure"] == name]
        assert rows["mean"].tolist() == summary["mean_risk"].tolist()
        assert rows["mean_se"].tolist() == summary["mean_risk_se"].tolist() == summary["mean_excess_se"].tolist()
        assert rows["difference_se"].dropna().tolist() == results.efficiency["difference_se"].tolist()
        np.testing.assert_allclose(rows["q20"], risks.quantile(0.2))
    np.testing.assert_allclose(summary["mean_risk"], summary["bayes_risk"] + summary["mean_excess"])
    np.testing.assert_allclose(summary["sd_risk"], risks.std())
    assert summary["one_class"].any()
    assert (summary["integration_noise"] == 0).all()


def test_any_two_estimators_are_compared_as_if_one_came_first():
    keys = {"replicates": 300, "measures": "auc"}
    results = run(CURVED, ["lda", "logistic", "qda"], 60, **keys)
    pair = run(CURVED, ["logistic", "qda"], 60, out="pair", **keys)
    for measure in "risk", "auc":
        row = row_of(pair, "qda", measure)
        assert results.difference(0, 60, measure, "logistic", "qda") == (row.difference, row.difference_se)
        turned = results.difference(0, 60, measure, "qda", "logistic")
        assert turned == pytest.approx((-row.difference, row.difference_se))
    for bad in (0, 61, "auc", "lda", "qda"), (0, 60, "brier", "lda", "qda"), (0, 60, "auc", "lda", "svm"):
        with pytest.raises(er.InputError):
            results.difference(*bad)


def test_cells_of_different_lengths_pair_as_far_as_the_shorter_goes():
    results = run(S, ["lda", "qda"], 30, precision=0.01, replicates=100_000, measures="specificity")
    assert results.summary["replicates"].nunique() == 2
    values = by_estimator(results, "specificity").dropna()
    paired = values["qda"] - values["lda"]
    row = row_of(results, "qda", "specificity")
    assert row.difference == pytest.approx(row.mean - row_of(results, "lda", "specificity").mean)
    assert row.difference == pytest.approx(paired.mean(), abs=3 * paired.sem())
    assert 0.5 < row.difference_se / paired.sem() < 2


def test_the_error_that_integrated_values_share_is_in_a_mean_but_not_in_a_difference():
    results = run(CURVED, ["qda", {"method": "qda", "name": "again"}], 50, replicates=100, measures="brier")
    row = row_of(results, "again", "brier")
    shared = results.record.cases[0].measures[0].shared_error
    assert shared > 0
    assert 1 <= row.mean_se / math.hypot(row.sd / 10, shared) < 2
    assert (row.difference, row.difference_se) == (0, 0)


def test_a_rare_sample_that_was_not_met_is_in_the_standard_error():
    results = run({"dim": 2, "separation": 8}, "lda", 13, replicates=300, measures=["auc", "sensitivity"])
    assert not results.summary["one_class"].any()
    chance = 2 * 0.5**13
    assert row_of(results, "lda", "auc").mean_se > 0.99 * chance / 2
    assert row_of(results, "lda", "sensitivity").mean_se > chance / 2


def test_a_rare_error_that_was_not_met_leaves_no_standard_error():
    rare = {"method": "rare_perturbation", "name": "rare", "direction": [1, 0, 1], "size": 2}
    results = run(S, [BAYES, rare], 10**6, replicates=50, measures="auc")
    assert row_of(results, "fixed", "auc").mean_se == 0
    assert math.isnan(row_of(results, "rare", "auc").mean_se)
    assert math.isnan(row_of(results, "rare", "auc").difference_se)


def test_one_replicate_has_no_standard_error():
    table = run(S, ["lda", "qda"], replicates=1, measures="auc").measures
    assert table[["mean", "q10", "q90"]].notna().all(axis=None)
    assert table[["mean_se", "sd", "difference_se"]].isna().all(axis=None)


def test_an_infinite_log_loss_stays_infinite_and_leaves_the_quantiles_right():
    trees = [TREE | {"params": {"max_depth": 1, "min_samples_leaf": 15}}, TREE | {"name": "deep"}]
    results = run(S, ["lda", *trees], 50, replicates=41, measures="log_loss")
    values = np.sort(by_estimator(results, "log_loss")["tree"])
    assert 0 < np.isinf(values).sum() < 41
    row = row_of(results, "tree", "log_loss")
    assert (row.mean, row.difference, row.defined) == (math.inf, math.inf, 41)
    assert math.isnan(row.mean_se)
    assert [getattr(row, name) for name in LEVELS] == pytest.approx(values[[4, 8, 20, 32, 36]])
    assert math.isnan(results.difference(0, 50, "log_loss", "tree", "deep").value)


def test_the_spread_of_the_risk_is_net_of_integration_noise():
    results = run(S, TREE, 100, replicates=60, points=64)
    replicates = results.replicates()
    noise = replicates["noise"].mean()
    [row] = results.cells()
    assert noise > 0
    assert row.sd_risk**2 == pytest.approx(replicates["risk"].var() - noise)
    assert row.integration_noise == pytest.approx(noise / row.sd_risk**2, rel=0.2)


def test_a_cell_with_failed_fits_describes_the_others_and_has_no_difference():
    Path("rule.py").write_text("def fit(x, y, *, weight, rng):\n    return 1 / (rng.random() < 0.8), [1.0, 0.0]\n")
    results = run(S, [{"method": "python", "target": "rule.py:fit"}, "lda"], replicates=40, measures="auc")
    failed = results.measures.query("estimator == 'python'")
    assert failed[["mean", "sd", "q50"]].notna().all(axis=None)
    assert failed["failure_rate"].between(0.05, 0.5).all()
    assert failed["defined"].tolist() == pytest.approx(list(40 * (1 - failed["failure_rate"])))
    assert results.measures["difference"].isna().all()
    assert math.isnan(results.difference(0, 100, "risk", "python", "lda").value)
    assert "Fits failed" in results._repr_html_()


def test_a_folder_of_format_1_has_its_risk():
    results = er.load(ROOT / "tests/data/format-1")
    released = pd.read_csv(ROOT / "tests/data/format-1/summary.csv")
    assert set(results.measures["measure"]) == {"risk"}
    np.testing.assert_allclose(results.measures["mean"], released["bayes_risk"] + released["mean_excess"], rtol=1e-3)
    np.testing.assert_allclose(results.measures["q50"], released["bayes_risk"] + released["excess_q50"])
    assert results.replicates()["risk"].notna().all()


@pytest.mark.parametrize("population", [S, SKEWED])
def test_adding_a_measure_changes_no_stored_number(population):
    estimators = ["lda", "qda", "logistic", TREE]
    bare = run(population, estimators, 40, replicates=40, out="bare")
    one = run(population, estimators, 40, replicates=40, out="one", measures="auc")
    many = ["brier", "training_error", "auc", {"measure": "cv_error", "folds": 2}]
    more = run(population, estimators, 40, replicates=40, measures=many)
    for fewer in bare.replicates(), one.replicates():
        pd.testing.assert_frame_equal(fewer, more.replicates()[list(fewer)], check_exact=True)
    pd.testing.assert_frame_equal(bare.summary, more.summary, check_exact=True)


def test_a_fits_own_numbers_are_measures_of_its_curve():
    results = run(S, ["lda", "qda"], [20, 50], replicates=30, measures="auc")
    cell = results.record.cases[0].curves[1].cells[1]
    rewrite_blocks(results, cell, own_steps=np.r_[np.nan, 1:30], own_own_auc=np.ones(30))
    results = er.load(results.folder)
    assert list(results.curve(0, "lda").measures) == ["risk", "auc"]
    assert list(results.curve(0, "qda").measures) == ["risk", "auc", "steps", "own_auc"]
    absent, present = results.curve(0, "qda").measures["steps"]
    assert (absent.defined, present.defined, present.mean) == (0, 29, 15)
    assert np.isnan([present.best, present.difference, results.difference(0, 50, "steps", "lda", "qda").value]).all()
    assert (results.kind_of("steps").title, results.kind_of("steps").better) == ("steps", "neither")
    assert results.replicates()["steps"].count() == 29


def test_every_table_names_its_cases():
    study = write("s.yaml", S, ["lda", "qda"], replicates=20, cases=[{"name": "=A"}, {"name": "B", "weight": 2}])
    assert cli("run", study, "--no-report").exit_code == 0
    cli("export", "results/s", "--to", "all.csv")
    for path in [*Path("results/s").glob("*.csv"), "all.csv"]:
        assert set(pd.read_csv(path)["case_name"]) == {"'=A", "B"}
    predicted = er.predict(study)
    assert set(predicted["case_name"]) == set(er.check(study)["case_name"]) == {"=A", "B"}
    assert predicted[["prior", "predicted_se"]].drop_duplicates().to_numpy().tolist() == [[0.5, 0]]


def test_the_notebook_display_escapes_what_the_user_wrote():
    text = "<script>x</script>"
    keys = {"title": text, "cases": [{"name": text}], "measures": {"measure": "auc", "name": text}}
    page = run(S, {"method": "lda", "name": text}, replicates=20, **keys)._repr_html_()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 6


def test_the_forecast_counts_the_bytes_of_the_measures():
    sizes = [er.check(write(replicates=10**5, measures=each))["megabytes"][0] for each in ([], ["error", "ppv"])]
    assert sizes[1] - sizes[0] == pytest.approx(1.6, rel=0.05)


def test_memory_does_not_grow_with_the_replicates(monkeypatch):
    monkeypatch.setattr(stored, "KEPT_IN_MEMORY", 0)
    monkeypatch.setattr(quantiles, "PILOT", 1000)
    monkeypatch.setattr("excessrisk_sim.run.pace.LONGEST_TASK", 2**15)
    monkeypatch.setattr("excessrisk_sim.run.runner.BLOCKS_PER_DOUBLING", 1000)
    peaks = []
    for count in 2**18, 2**20:
        folder = run(S, "lda", replicates=count, measures=["ppv", "npv"]).folder
        tracemalloc.start()
        er.load(folder)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_infinities_of_both_signs_have_no_mean():
    mean = Mean()
    mean.add(np.array([1.0, -np.inf]))
    assert mean.value == -math.inf
    mean.add(np.array([np.inf]))
    assert np.isnan(mean.estimate({"rare": Shift(0.1, 1)})).all()
