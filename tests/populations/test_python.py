"""`model: python`: its numbers against closed forms, its refusals, and what it does after an edit."""

import math
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import excessrisk as er
from excessrisk_sim.errors import InputError
from excessrisk_sim.measures import integration
from excessrisk_sim.populations.python.agreement import Agreement
from helpers import EVERY_LEARNER, S, cli, experiment, run, study, write
from helpers_populations import DRAWN, GAUSSIANS, GIVEN, GIVEN_WITH_POSTERIOR, draw, posterior
from helpers_runs import assert_same

BAYES_RISK = special.ndtr(-1)
FIXED = {"method": "fixed", "linear": [1, 0.5], "intercept": 0.2}
NEIGHBOUR = {"method": "sklearn", "class": "sklearn.neighbors.KNeighborsClassifier", "params": {"n_neighbors": 1}}
BOTH = pytest.mark.parametrize("population", [GIVEN, GIVEN_WITH_POSTERIOR], ids=["labels", "posterior"])


@pytest.fixture(autouse=True)
def gaussians(in_scratch_folder):
    Path("gaussians.py").write_text(GAUSSIANS)


def assert_agree(first, second, column="mean"):
    gaps = (first[column] - second[column]).abs()
    assert (gaps <= 4 * np.hypot(first[f"{column}_se"], second[f"{column}_se"])).all()


def halves(n, *, rng):
    """Sorted by class, with fixed class sizes."""
    y = np.arange(n) >= n // 2
    return rng.standard_normal((n, 2)) + np.outer(2.0 * y - 1, [1, 0]), y


@BOTH
def test_every_measure_agrees_with_the_built_in_population(population):
    measures = ["error", "sensitivity", "ppv", "npv", "net_benefit", "auc", "brier", "log_loss", "training_error"]
    measures += ["calibration_intercept", "cv_error", *(["mape"] if "posterior" in population else [])]
    estimators = [{"method": "lda", "prior": "known"}, "logistic"]
    keys = {"estimators": estimators, "sample_sizes": 60, "replicates": 300, "weight": 2, "measures": measures}
    own = run(population | {"params": {"prior": 0.3}}, **keys).measures
    exact = run(S | {"prior": 0.3}, **keys, out="exact").measures
    assert_agree(own, exact)
    if "posterior" in population:
        np.testing.assert_allclose(own.best, exact.best, atol=0.003)
    else:
        assert own.best[own.measure != "calibration_intercept"].isna().all()


def test_the_excess_is_a_regret_that_has_no_part_in_the_error_of_the_bayes_risk():
    keys = {"sample_sizes": 1000, "replicates": 300}
    own = run(GIVEN_WITH_POSTERIOR, **keys).summary
    assert_agree(own, run(S, **keys, out="exact").summary, "mean_excess")
    [row] = own.itertuples()
    assert row.bayes_risk == pytest.approx(BAYES_RISK, abs=4 * row.bayes_risk_se)
    assert row.mean_excess_se < row.bayes_risk_se < row.mean_risk_se


@pytest.mark.slow
@pytest.mark.parametrize(("target", "sampling"), [(draw, "mixture"), (halves, "balanced")])
def test_the_sd_of_the_risk_is_net_of_the_noise_of_the_test_rows(target, sampling):
    keys = {"estimators": ["lda", FIXED], "sample_sizes": 50, "replicates": 2000}
    own = run(GIVEN | {"target": target}, points=1024, **keys).summary
    exact = run(S, sampling=sampling, **keys, out="exact").summary
    assert_agree(own, exact, "mean_risk")
    assert own.sd_risk[0] == pytest.approx(exact.sd_risk[0], rel=0.2)
    assert own.integration_noise[0] > 0.5
    assert math.isnan(own.sd_risk[1])  # all of a fixed rule's spread is noise


def test_rows_in_order_of_a_hidden_group_are_shuffled_before_they_are_folded_or_picked():
    def grouped(n, *, rng):
        return np.sort(rng.random(n)), np.arange(n) % 2

    population = {"model": "python", "dim": 1, "target": grouped}
    x = er.rows(study(population, training={"prior": 0.5}), "lda", 20, 0).x1
    assert x.max() > 0.5
    [sample] = experiment(population, "lda").sampler(40).draw(0, 1, "rows")
    [(_, rows)] = sample.rows()
    assert (np.diff(rows[0, 0, :20]) < 0).any()


@pytest.mark.parametrize(
    ("own", "exact"),
    [
        ({"label_noise": [0.05, 0.3]}, {"label_noise": [0.05, 0.3]}),
        ({"prior": 0.2, "label_noise": 0.1}, {"prior": 0.2, "label_noise": 0.1}),
        ({"params": {"separation": 1}}, {"separation": 1}),
        ({"target": lambda n, rng: draw(n, rng=rng, prior=0.2)}, {"prior": 0.2}),
    ],
)
def test_training_agrees_with_the_built_in_population(own, exact):
    keys = {"sample_sizes": 60, "replicates": 300}
    results = run(GIVEN_WITH_POSTERIOR, training=own, **keys)
    assert_agree(results.summary, run(S, training=exact, **keys, out="exact").summary, "mean_excess")
    assert_same(er.load(results.folder).summary, results.summary)


def test_training_keeps_params_that_a_record_can_only_label():
    def shifted(n, *, rng, shift):
        x, y = draw(n, rng=rng)
        return x + shift.mean(), y

    population = GIVEN | {"target": shifted, "params": {"shift": np.zeros(50)}}
    rows = er.rows(study(population, training={"params": {"shift": np.full(50, 100.0)}}), "lda", 20, 0)
    assert rows.x2.min() > 90


@pytest.mark.slow
@BOTH
def test_every_learner_meets_the_same_draws_in_any_batch_and_can_be_replayed(population):
    learners = [options | {"name": f"m{index}"} for index, options in enumerate([*EVERY_LEARNER, NEIGHBOUR])]
    keys = study(population, [*learners, "lda", {"method": "lda", "name": "twin"}], 30, replicates=12, measures="auc")
    results = er.run(keys, jobs=1, report=False, progress=False)
    stored = results.replicates(coefficients=True).set_index(["estimator", "replicate"])
    assert not results.failures
    assert list(stored.risk["lda"]) == list(stored.risk["twin"])
    assert stored.excess.notna().all() if "posterior" in population else stored.excess.isna().all()
    for name in results.estimators:
        fit = er.replay(keys, name, 30, 11)
        assert fit.risk == stored.risk[name, 11]
        assert fit.auc == stored.auc[name, 11]
        assert (fit.excess is None) == ("posterior" not in population)


def test_the_training_error_is_that_of_the_rows():
    keys = study(GIVEN, "logistic", measures="training_error")
    fit = er.replay(keys, "logistic", 100, 3)
    rows = er.rows(keys, "logistic", 100, 3)
    assert fit.training_error == ((fit.intercept + rows[["x1", "x2"]] @ fit.linear > 0) != rows.y).mean()


@pytest.mark.slow
def test_worker_processes_and_the_global_generator_give_the_same_distinct_draws():
    def careless(n, **_):
        y = np.random.randint(2, size=n)
        return np.random.randn(n, 2) + y[:, None], y

    cases = [{}, {"population.target": careless}]
    keys = study(DRAWN, cases=cases, replicates=20, measures="brier")
    alone = er.run(keys, "alone", jobs=1, report=False, progress=False).replicates()
    assert_same(alone, er.run(keys, "shared", jobs=2, report=False, progress=False).replicates())
    assert alone.brier.is_unique


def test_precision_is_that_of_the_mean_risk():
    [row] = run(GIVEN, sample_sizes=20, precision=0.003, points=1024).summary.itertuples()
    assert row.stopped == "precision"
    assert 0.002 < row.mean_risk_se / row.mean_risk <= 0.003


@pytest.mark.parametrize(
    "convert",
    [
        lambda x, y: [x.tolist(), y.tolist()],
        lambda x, y: (pd.DataFrame(x), pd.Series(y, dtype="category")),
        lambda x, y: (x[:, 0], y.astype(float)[:, None]),
        lambda x, y: (np.asfortranarray(x), y.astype(np.uint8)),
    ],
)
def test_what_people_return_is_accepted_and_reaches_a_fit_exactly(convert):
    def converted(n, *, rng):
        y = rng.random(n) < 0.5
        return convert(0.1 * rng.binomial(3, 0.3 + 0.4 * y)[:, None], y)

    rows = er.rows(study({"model": "python", "dim": 1, "target": converted}), "lda", 100, 0)
    assert set(rows.x1) == {0.1 * count for count in range(4)}
    assert set(rows.y) == {0, 1}


@pytest.mark.parametrize(
    ("key", "body", "message"),
    [
        ("target", "return x.T, y", r"x of shape \(2, 101\)"),
        ("target", "return x[: n // 2 * 2], y[: n // 2 * 2]", "100 rows when asked for n = 101"),
        ("target", "return x, y[1:]", "y of shape"),
        ("target", "return x", "not a pair"),
        ("target", "return np.where(x > 4, np.nan, x), y", "NaN in x"),
        ("target", "return np.where(x > 1, np.inf, x), y", "an infinite value in x"),
        ("target", "return x, 2 * y - 1", "unknown label -1"),
        ("target", "return x, y / 2", "unknown label 0.5"),
        ("target", "return x, np.where(y, 'a', 'b')", "labels are the whole numbers from 0 to 1"),
        ("target", "return x, 0 * y", "never drew the label 1"),
        ("target", "return 1 / 0", r"ZeroDivisionError: division by zero; at gaussians.py:\d+ in bad"),
        ("target", "raise SystemExit(3)", "SystemExit"),
        ("target", "return draw(n, rng=np.random.default_rng())", "not repeatable"),
        ("target", "return draw(n, rng=np.random.default_rng(1))", "the same rows"),
        ("posterior", "return p[:, 1]", "a column for each label"),
        ("posterior", "return p * 0.9", "sum to 1"),
        ("posterior", "return p * np.nan", "NaN"),
        ("posterior", "return 2 * p - 0.5", "negative"),
        ("posterior", "return p[:, ::-1]", "disagrees with the labels that gaussians.py:draw draws"),
        ("posterior", "return posterior(x, prior=0.48)", "disagrees"),
        ("posterior", "return posterior(x, separation=2.15)", "disagrees"),
        ("posterior", "return 0 * p + 0.5", "disagrees.*column 0 of x"),
    ],
)
def test_a_fault_gets_one_message_before_anything_is_written(key, body, message):
    opening = {"target": "(n, *, rng):\n    x, y = draw(n, rng=rng)", "posterior": "(x):\n    p = posterior(x)"}[key]
    Path("gaussians.py").write_text(f"{GAUSSIANS}def bad{opening}\n    {body}\n")
    with pytest.raises(InputError, match=f"^study.yaml:1: population.{key}: gaussians.py:bad .*{message}"):
        er.run(write("study.yaml", DRAWN | {key: "gaussians.py:bad"}, sample_sizes=101))
    assert not Path("results").exists()


def test_a_fault_in_a_later_draw_fails_its_replicate(caplog):
    def unlucky(n, *, rng):
        x, y = draw(n, rng=rng)
        return x * (np.nan if n == 10 and y.sum() == 1 else 1), y

    [row] = run(GIVEN | {"target": unlucky}, sample_sizes=10, replicates=1000).cells()
    assert 0 < row.failure_rate < 0.03
    assert "the function unlucky returned NaN" in caplog.text


@pytest.mark.parametrize("source", [draw, halves])
@pytest.mark.parametrize("n", [30, 5000])
def test_a_true_posterior_raises_no_alarm(source, n):
    rng = np.random.default_rng(0)
    for _ in range(100):
        agreement = Agreement(1, stats.norm.ppf([[0.25] * 2, [0.5] * 2, [0.75] * 2]))
        x, y = source(n, rng=rng)
        agreement.add(x, y, posterior(x))
        assert agreement.disagreement(tests=1) == ""


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sampling": "mixture"}, "sampling: does not apply"),
        ({"population": DRAWN | {"labels": 21}}, "population.labels: must be at most"),
        ({"population": DRAWN | {"prior": 0.3}}, "population.prior: .*the function decides"),
        ({"population": DRAWN | {"dim": 100_001}}, "population.dim"),
        ({"population": DRAWN | {"dim": 6000}}, "lda forms p × p matrices"),
        ({"population": DRAWN | {"target": "absent.py:draw"}}, "population.target: cannot read"),
        ({"population": DRAWN | {"posterior": "gaussians.py:posterio"}}, "population.posterior: .*'posterior'"),
        ({"population": DRAWN | {"params": {"n": 3}}}, "population.params.n"),
        ({"training": {"target": "absent.py:draw"}}, "training.target: cannot read"),
        ({"training": {"target": 3}}, "training.target: must look like"),
        ({"measures": "mape"}, "mape needs .* no posterior"),
        ({"estimators": NEIGHBOUR | {"limit": "bayes"}}, "limit: .*no posterior"),
        ({"estimators": "gaussian_perturbation"}, "needs Gaussian classes"),
    ],
)
def test_what_makes_no_sense_is_refused_with_its_cause(keys, message):
    with pytest.raises(InputError, match=message):
        er.check(study(DRAWN) | keys)


def test_predict_and_plan_say_what_is_missing():
    without, given = er.predict(study(DRAWN, cases=[{}, {"population.posterior": posterior}])).itertuples()
    assert np.isnan([without.bayes_risk, without.floor, given.floor]).all()
    assert "no posterior" in without.reason
    assert given.bayes_risk == pytest.approx(BAYES_RISK, abs=4 * given.bayes_risk_se)
    assert given.prior == pytest.approx(0.5, abs=0.003)
    with pytest.raises(InputError, match="no posterior"):
        er.plan(study(DRAWN), excess=0.02)


@pytest.mark.slow
def test_a_plan_agrees_with_the_built_in_population():
    [own] = er.plan(study(GIVEN_WITH_POSTERIOR), excess=0.02).itertuples()
    [exact] = er.plan(study(S), excess=0.02).itertuples()
    assert own.n_simulated == pytest.approx(exact.n_simulated, rel=0.25)


def test_only_a_command_that_draws_runs_the_file_or_needs_it():
    Path("gaussians.py").write_text(GAUSSIANS + "open('ran', 'w').close()\n")
    path = write("study.yaml", DRAWN | {"posterior": "gaussians.py:posterior"}, replicates=10, training={"prior": 0.4})
    run_output = cli("run", path, "--jobs", 1, "--no-report")
    assert run_output.exit_code == 0
    Path("ran").unlink()
    assert list(er.check(path).stored) == [10]
    assert not Path("ran").exists()
    assert er.export("results/study", "with.csv", coefficients=True) == 10
    Path("gaussians.py").unlink()
    assert cli("report", "results/study").stdout == run_output.stdout
    assert er.export("results/study", "all.csv") == 10


@pytest.mark.parametrize(
    ("file", "edit"),
    [("code/own.py", ("1.0 *", "3.0 *")), ("code/helper.py", ("= 1", "= 3")), ("data.txt", ("1", "3"))],
)
def test_an_edit_is_never_served_stale(file, edit):
    Path("code").mkdir()
    Path("data.txt").write_text("1")
    Path("code/helper.py").write_text("FACTOR = 1")
    own = "SIZE = float(np.loadtxt('data.txt'))\ndef own(n, *, rng):\n    import helper\n"
    Path("code/own.py").write_text(
        GAUSSIANS + own + "    return draw(n, rng=rng, separation=1.0 * SIZE * helper.FACTOR)"
    )
    keys = study(DRAWN | {"target": "code/own.py:own"}, replicates=10)

    def mean_risk():
        return er.run(keys, jobs=1, report=False, progress=False).summary.mean_risk[0]

    assert mean_risk() == pytest.approx(special.ndtr(-0.5), abs=0.03)
    assert list(er.check(keys).stored) == [10]
    Path(file).write_text(Path(file).read_text().replace(*edit))
    assert list(er.check(keys).stored) == [0]
    assert mean_risk() == pytest.approx(special.ndtr(-1.5), abs=0.03)


def test_an_edit_to_the_posterior_keeps_the_draws_but_not_the_cells():
    with_posterior, without = (experiment(population, "lda") for population in (GIVEN_WITH_POSTERIOR, GIVEN))
    assert with_posterior.design.fingerprint == without.design.fingerprint
    assert with_posterior.key(10) != without.key(10)


@BOTH
def test_points_that_are_drawn_again_in_parts_give_the_same_values(population, monkeypatch):
    each = experiment(population, NEIGHBOUR, points=2**14, measures=["auc", "brier", "ppv"])
    whole = each.simulate(20, 0, 3).columns
    for limit in "NUMBERS_JOINED", "NUMBERS_HELD":
        monkeypatch.setattr(integration, limit, 1)
        np.testing.assert_equal(each.simulate(20, 0, 3).columns, whole)


def test_many_features_need_no_square_matrix():
    dim = 20_000

    def wide(n, *, rng):
        y = np.arange(n) % 2
        return rng.random((n, dim)) + y[:, None], y

    def centroid(x, y, *, weight, rng):
        gap = x[y == 1].mean(axis=0) - x[y == 0].mean(axis=0)
        return lambda rows: (rows - x.mean(axis=0)) @ gap

    tracemalloc.start()
    try:
        results = run({"model": "python", "dim": dim, "target": wide}, centroid, 20, replicates=1, measures="cv_error")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert list(results.measures["mean"]) == [0, 0]
    assert peak < 8 * dim**2 / 10


def test_a_file_that_a_notebooks_function_reads_is_tracked():
    def reading(n, *, rng):
        return draw(n, rng=rng, separation=float(Path("data.txt").read_text()))

    Path("data.txt").write_text("1")
    keys = study(GIVEN | {"target": reading}, replicates=10)
    er.run(keys, jobs=1, report=False, progress=False)
    assert list(er.check(keys).stored) == [10]
    Path("data.txt").write_text("1.0000000001")
    assert list(er.check(keys).stored) == [0]


def test_a_test_set_that_lacks_a_class_leaves_only_that_classs_measures_undefined():
    measures = ["error", "sensitivity", "specificity", "auc"]
    results = run(GIVEN | {"params": {"prior": 0.02}}, FIXED, 10, replicates=50, points=16, weight=2, measures=measures)
    defined = results.measures.set_index("measure").defined
    assert defined["risk"] == defined["error"] == defined["specificity"] == 50
    assert 0 < defined["sensitivity"] == defined["auc"] < 50


@pytest.mark.parametrize("training", [None, {"target": lambda n, rng, shift: shifted_draw(n, rng=rng, shift=shift)}])
def test_features_far_from_zero_lose_no_digits(training):
    population = GIVEN | {"target": shifted_draw, "posterior": lambda x, shift: posterior(x - shift)}
    keys = {"estimators": "qda", "replicates": 100}
    own = run(population | {"params": {"shift": 1e9}}, training=training, **keys).summary
    assert_agree(own, run(S, **keys, out="exact").summary, "mean_excess")


def shifted_draw(n, *, rng, shift):
    x, y = draw(n, rng=rng)
    return x + shift, y
