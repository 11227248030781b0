"""Both uses of a pilot, against NumPy and scikit-learn, and what a results folder keeps of it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

import excessrisk as er
from excessrisk_sim.errors import InputError, RunError
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.populations.pilot.separation import Distance
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.study.loading import load
from helpers import cli, experiment, run, study, write
from helpers_pilots import pilot, pilot_frame

FRAME = pilot_frame()
X = FRAME.drop(columns="outcome").to_numpy()
Y = (FRAME.outcome == "yes").to_numpy()
ROWS = pilot(FRAME, use="rows")
BOTH_USES = {"population.use": ["gaussian", "rows", "logistic"]}


def settings_of(population, sample_sizes=30, **keys):
    return load(study(population, sample_sizes=sample_sizes, **keys)).cases[0].settings


def pooled(x, y):
    """The gap between the means, the pooled covariance and the plug-in distance."""
    gap = x[y].mean(axis=0) - x[~y].mean(axis=0)
    cov = ((y.sum() - 1) * np.cov(x[y].T) + ((~y).sum() - 1) * np.cov(x[~y].T)) / (len(y) - 2)
    return gap, cov, np.sqrt(gap @ np.linalg.solve(cov, gap))


def test_the_gaussian_classes_have_the_pooled_covariance_and_the_unbiased_distance():
    gap, cov, plug_in = pooled(X, Y)
    unbiased = np.sqrt((120 - 3 - 3) / 118 * plug_in**2 - 3 * (1 / 70 + 1 / 50))
    options = settings_of(pilot(FRAME, use="gaussian")).population
    population = options.build()
    unit = population.coordinates.unit
    assert population.has_common_covariance
    assert (options.counts, options.prior) == ((70, 50), 50 / 120)
    assert options.strength == pytest.approx(unbiased)
    np.testing.assert_allclose(population.covs[0] * np.outer(unit, unit), cov)
    np.testing.assert_allclose(np.diff(population.means, axis=0)[0] * unit, gap * unbiased / plug_in)
    assert f"AUC was {stats.norm.cdf(unbiased / np.sqrt(2)):.3f}" in options.describe()


@pytest.mark.parametrize("distance", [0, 0.7, 3])
def test_another_separation_has_its_own_bayes_risk(distance):
    settings = settings_of(pilot(FRAME, use="gaussian", prior=0.5))
    moved = settings.model_copy(update={"population": settings.population.with_strength(distance)})
    assert experiments_of(moved)["lda"].truth.bayes.risk == pytest.approx(stats.norm.cdf(-distance / 2))


def test_the_square_is_unbiased_and_the_interval_has_equal_tails():
    rng = np.random.default_rng(1)
    y = np.arange(40) < 15
    distances = []
    for _ in range(2000):
        x = rng.standard_normal((40, 6))
        x[y, 0] += 1.5
        distances.append(Distance(pooled(x, y)[2], (25, 15), 6))
    squares = [each.unbiased_square for each in distances]
    assert np.mean(squares) == pytest.approx(1.5**2, abs=4 * stats.sem(squares))
    low, high = np.array([each.interval(0.9) for each in distances]).T
    assert [(low > 1.5).mean(), (high < 1.5).mean()] == pytest.approx([0.05, 0.05], abs=0.017)
    assert low.min() == 0


@pytest.mark.parametrize(("plug_in", "rows"), [(0.1, 10**6), (2, 10**6), (40, 50), (300, 1000)])
def test_the_interval_holds_the_estimate_for_a_large_or_a_clear_pilot(plug_in, rows):
    distance = Distance(plug_in, (rows, rows), 4)
    low, high = distance.interval(0.9)
    assert 0.8 * plug_in < low < np.sqrt(distance.unbiased_square) < high < 1.2 * plug_in


@pytest.mark.parametrize("frame", [pilot_frame(3, 3), pilot_frame(12, 12, dim=8, separation=0, seed=1)])
def test_a_pilot_that_is_too_small_is_refused_but_can_be_subsampled(frame):
    with pytest.raises(InputError, match="the pilot is too small"):
        settings_of(pilot(frame, use="gaussian"))
    assert settings_of(pilot(frame, use="rows"), 4).population.is_finite


def positions(rows):
    """In the pilot, of the rows that a replicate was trained on."""
    found = [np.flatnonzero((row == X).all(axis=1)).item() for row in rows.iloc[:, :3].to_numpy()]
    assert len(set(found)) == len(rows)
    return found


@pytest.mark.parametrize(
    ("prior", "keys"),
    [
        (None, {}),
        (None, {"training": {"label_noise": 0.2}}),
        (0.2, {}),
        (50 / 120, {"training": {"prior": 0.6}}),
        (50 / 120, {"sampling": "balanced"}),
        (0.3, {"sampling": "stratified"}),
    ],
)
def test_a_rule_is_judged_on_exactly_the_other_rows(prior, keys):
    estimators = ["lda", {"name": "knn", "estimator": KNeighborsClassifier()}]
    measures = ["auc", "brier", "sensitivity", "ppv"]
    source = study(ROWS | {"prior": prior}, estimators, 41, weight=2, measures=measures, **keys)
    for replicate in 0, 7:
        rows = er.rows(source, "lda", 41, replicate)
        pd.testing.assert_frame_equal(rows, er.rows(source, "knn", 41, replicate))
        x = np.delete(X, positions(rows), axis=0)
        y = np.delete(Y, positions(rows))
        weights = np.where(y, prior / y.sum(), (1 - prior) / (~y).sum()) if prior else np.full(79, 1 / 79)
        fit = er.replay(source, "lda", 41, replicate)
        score = fit.intercept + x @ fit.linear
        assert fit.excess is None
        assert fit.risk == pytest.approx(weights @ np.where(y, 2 * (score <= 0), score > 0))
        assert fit.auc == pytest.approx(metrics.roc_auc_score(y, score))
        assert fit.brier == pytest.approx(weights @ (y - 1 / (1 + 2 * np.exp(-score))) ** 2)
        assert fit.sensitivity == pytest.approx(metrics.recall_score(y, score > 0))
        assert fit.ppv == pytest.approx(metrics.precision_score(y, score > 0, sample_weight=weights))
        model = KNeighborsClassifier().fit(rows.iloc[:, :3].to_numpy(), rows.iloc[:, 3])
        expected = metrics.roc_auc_score(y, model.predict_proba(x)[:, 1])
        assert er.replay(source, "knn", 41, replicate).auc == pytest.approx(expected)


@pytest.mark.parametrize(
    ("population", "keys", "largest"),
    [
        (ROWS, {}, 119),
        (ROWS | {"prior": 0.7}, {}, 69),
        (ROWS, {"training": {"prior": 0.1}}, 76),
        (ROWS, {"sampling": "balanced"}, 99),
        (ROWS, {"sampling": "stratified"}, 118),
    ],
)
def test_n_must_leave_rows_to_judge_on(population, keys, largest):
    settings = settings_of(population, largest, **keys)
    assert np.isfinite(experiments_of(settings)["lda"].simulate(largest, 0, 50).columns["excess"]).all()
    for n in largest + 1, 10**9:
        with pytest.raises(Refusal, match=f"at most {largest} "):
            settings.check_sizes(settings.estimators[0], n, n)


def test_a_gaussian_pilot_can_be_turned_into_its_rows():
    as_rows = settings_of(pilot(FRAME, use="gaussian")).population.as_rows()
    assert as_rows.model_dump() == settings_of(ROWS).population.model_dump()
    np.testing.assert_array_equal(as_rows.build().x, settings_of(ROWS).population.build().x)


def test_training_may_replace_a_gaussian_class_but_no_rows():
    training = {"class1": {"mean": 60, "cov": 100}}
    each = experiment(pilot(FRAME, use="gaussian"), "lda", training=training)
    trained = each.design.population
    np.testing.assert_allclose(trained.means[0], each.problem.population.means[0])
    np.testing.assert_allclose(trained.coordinates.points_to_user(trained.means[1]), 60)
    with pytest.raises(InputError, match=r"training\.class1: .* only with `use: gaussian`"):
        settings_of(ROWS, training=training)
    with pytest.raises(InputError, match="with label_noise use `sampling: mixture`"):
        settings_of(ROWS, training={"label_noise": 0.1}, sampling="stratified")


@pytest.mark.parametrize("is_frame", [False, True])
def test_a_results_folder_holds_no_cell_and_needs_no_file(is_frame):
    frame = pilot_frame(dim=2).replace({"no": "healthy"})
    frame.to_csv("pilot.csv", index=False)
    population = pilot(frame if is_frame else "pilot.csv", positive="yes")
    results = run(population, ["lda", "logistic"], [30, 60], replicates=20, grid=BOTH_USES, measures=["auc"])
    Path("pilot.csv").unlink()
    er.write_report(results.folder)
    assert er.export(results.folder, "all.csv") == 240
    pd.testing.assert_frame_equal(er.load(results.folder).summary, results.summary)
    assert results.summary.groupby("case").mean_excess.count().tolist() == [4, 0, 4]
    page = (results.folder / "report.html").read_text()
    assert "120 rows, of which 50 were events" in page
    assert "conditional on this pilot" in page

    values = frame[["x1", "x2"]].to_numpy().ravel()
    secrets = [b"healthy", *(f"{value:.6f}".encode() for value in values), *(value.tobytes() for value in values)]
    for path in Path("results").rglob("*.*"):
        content = path.read_bytes()
        assert not [secret for secret in secrets if secret in content], path


@pytest.mark.parametrize("use", ["rows", "logistic"])
def test_coefficients_from_rows_need_the_same_file(use):
    FRAME.to_csv("pilot.csv", index=False)
    path = write("study.yaml", pilot("pilot.csv", use=use), replicates=5)
    folder = er.run(path, report=False, progress=False).folder
    assert er.export(folder, "all.csv", coefficients=True) == 5
    FRAME[1:].to_csv("pilot.csv", index=False)
    with pytest.raises(RunError, match=r"pilot\.csv has changed"):
        er.export(folder, "again.csv", coefficients=True)


def test_editing_the_data_recomputes_and_saving_it_again_does_not():
    path = write("study.yaml", pilot("pilot.csv"), replicates=10, grid=BOTH_USES)

    def keys(frame, **dialect):
        frame.to_csv("pilot.csv", index=False, **dialect)
        assert cli("check", path).exit_code == cli("predict", path).exit_code == 0
        return {cell.key for _, _, cell in er.run(path, report=False, progress=False).record.cells()}

    first = keys(FRAME)
    assert keys(FRAME, sep=";", decimal=",") == first
    assert not keys(FRAME.replace({X[0, 0]: 51.0})) & first


@pytest.mark.slow
@pytest.mark.parametrize("population", [ROWS, pilot(FRAME)], ids=["rows", "logistic"])
def test_workers_give_the_same_replicates(population):
    source = study(population, ["lda", {"name": "knn", "estimator": KNeighborsClassifier()}], 40, replicates=40)
    source["measures"] = ["cv_error", "calibration_slope"]
    one, two = (er.run(source, f"out{jobs}", jobs=jobs, report=False, progress=False) for jobs in (1, 2))
    assert not one.failures
    pd.testing.assert_frame_equal(one.measures, two.measures)
