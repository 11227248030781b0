"""Classifiers that are known only by their predictions, and those whose coefficients are found by probing."""

import functools
import importlib
import json
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import excessrisk as er
from excessrisk_sim.estimators.external import probing
from excessrisk_sim.rules.regions import Regions
from excessrisk_sim.run import pace
from excessrisk_sim.run.stored import Stored
from excessrisk_sim.run.workers import one_blas_thread
from helpers import CURVED, ROOT, S, experiment, nearest_mean, run, study, write

REFERENCE = json.loads((ROOT / "tests/data/classifiers.json").read_text())["black_box"]
LOPSIDED = {"dim": 3, "separation": 2, "prior": 0.3}


def described(path, **params):
    return {"class": f"sklearn.{path}", "params": params}


def pipeline(*steps, kind="sklearn.pipeline.Pipeline"):
    named = [[f"step{index}", step] for index, step in enumerate(steps)]
    return {"method": "sklearn", "class": kind, "params": {"steps": named}}


def columns(estimator, population=LOPSIDED, n=80, count=12, **keys):
    with one_blas_thread():
        replicates = experiment(population, estimator, **keys).simulate(n, 0, count)
    assert not replicates.error
    return replicates.columns


def assert_agree(estimate, exact):
    errors = estimate - exact
    assert errors.any()
    assert abs(errors.mean()) < 4 * stats.sem(errors)


@pytest.mark.slow
@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: f"{case['class']}-{case['n']}")
def test_the_reference_values_hold(case):
    estimator = {"method": "sklearn", "class": case["class"], "params": case["params"]}
    [row] = run(case["population"], estimator, case["n"], replicates=400).cells()
    assert abs(row.mean_excess - case["mean_excess"]) < 4 * math.hypot(row.mean_excess_se, case["se"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("population", "weight"), [({"dim": 10, "separation": 2}, 1), ({**LOPSIDED, "df": 5}, 3), (CURVED, 1)]
)
def test_an_unrecognised_rule_has_its_exact_risk_on_average_and_knows_its_noise(monkeypatch, population, weight):
    keys = {"population": population, "n": 10_000, "count": 300, "weight": weight}
    exact = columns(LinearDiscriminantAnalysis(), **keys)
    monkeypatch.setattr(probing, "recognised", lambda *_: None)
    opaque = columns(make_pipeline(LinearDiscriminantAnalysis()), **keys)
    assert_agree(opaque["excess"], exact["excess"])
    assert_agree(opaque["noise"], (opaque["excess"] - exact["excess"]) ** 2)


@pytest.mark.parametrize("weight", [1, 4])
@pytest.mark.parametrize(
    ("model", "twin"),
    [
        (make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()), {"method": "lda", "divisor": "mle"}),
        (GaussianNB(var_smoothing=0), {"method": "naive_bayes", "divisor": "mle"}),
        (GridSearchCV(LogisticRegression(), {"alpha": [10]}, cv=2), LogisticRegression(alpha=10)),
    ],
)
def test_a_rule_that_has_coefficients_is_exact_in_every_measure(model, twin, weight):
    keys = {"weight": weight, "measures": ["auc", "brier", "sensitivity", "training_error"]}
    found = columns(model, **keys)
    expected = columns(twin, **keys)
    assert not found["noise"].any()
    for name in "excess", *keys["measures"]:
        assert found[name] == pytest.approx(expected[name], rel=1e-7)


def test_a_polynomial_model_is_recognised_only_up_to_the_second_degree():
    for degree, is_exact in [(2, True), (3, False)]:
        noise = columns(make_pipeline(PolynomialFeatures(degree), LogisticRegression()))["noise"]
        assert noise.any() != is_exact


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.51),
        NearestCentroid(),
        BaggingClassifier(LogisticRegression(), 3),
        SVC(gamma=1e-6, C=1e6),
        DecisionTreeClassifier(max_depth=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_false_friend_gets_the_risk_of_its_own_predictions(monkeypatch, model):
    found = columns(model)["excess"]
    monkeypatch.setattr(probing, "recognised", lambda *_: None)
    assert found == pytest.approx(columns(model)["excess"], rel=1e-12)


def test_a_flaw_that_probing_misses_is_added_back():
    half_width = 0.002

    def with_a_slit(x, y, *, weight, rng):
        return lambda rows: np.where(np.abs(rows[:, 0] - 1) < half_width, -1, 2 * rows[:, 0])

    found = columns(with_a_slit, {"dim": 1, "separation": 2}, count=300)["excess"]
    cost = half_width * (stats.norm.pdf(0) - stats.norm.pdf(2))
    assert abs(found.mean() - cost) < 4 * stats.sem(found) < cost / 2


def test_a_score_function_has_the_costs_and_the_probabilities_of_its_coefficients():
    def as_function(x, y, **given):
        intercept, linear = nearest_mean(x, y, **given)
        return lambda rows: intercept + rows @ linear

    keys = {"weight": 3, "measures": ["log_loss", "calibration_intercept"]}
    found = columns(as_function, **keys)
    for name, values in columns(nearest_mean, **keys).items():
        assert found[name] == pytest.approx(values, rel=1e-9)


SMOTE = pipeline(
    {"class": "imblearn.over_sampling.SMOTE", "params": {"k_neighbors": 2}},
    described("linear_model.LogisticRegression"),
    kind="imblearn.pipeline.Pipeline",
)
SEARCH = {
    "method": "sklearn",
    "class": "sklearn.model_selection.GridSearchCV",
    "params": {
        "estimator": described("ensemble.ExtraTreesClassifier", n_estimators=2),
        "param_grid": {"max_depth": [1, 3]},
        "cv": described("model_selection.StratifiedShuffleSplit", n_splits=2),
    },
    "attributes": ["best_params_.max_depth", "best_score_"],
}


class Coin(ClassifierMixin, BaseEstimator):
    """Uses a generator of its own, as other libraries do."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, x, y):
        self.cut_ = np.random.default_rng(self.random_state).normal()
        return self

    def predict(self, x):
        return (x[:, 0] > self.cut_).astype(int)


GUESS = {"method": "sklearn", **described("dummy.DummyClassifier", strategy="uniform")}


@pytest.mark.parametrize("estimator", [SMOTE, SEARCH, make_pipeline(StandardScaler(), Coin()), GUESS])
def test_every_level_is_seeded_by_the_replicate_alone(estimator):
    each = experiment(LOPSIDED, estimator, sampling="stratified")
    whole = each.simulate(60, 0, 6).columns["excess"]
    np.random.seed(1)
    assert np.array_equal(each.simulate(60, 4, 6).columns["excess"], whole[4:])
    assert len(set(whole)) == 6


@pytest.mark.slow
def test_objects_run_in_worker_processes_as_they_do_here():
    estimators = [SMOTE, make_pipeline(StandardScaler(), Coin()), nearest_mean, RandomForestClassifier(3)]
    given = study(LOPSIDED, estimators, 60, replicates=10, sampling="stratified")
    here = er.run(given, "here", jobs=1, report=False, progress=False)
    there = er.run(given, "there", jobs=2, report=False, progress=False)
    assert here.estimators == ["sklearn", "Pipeline", "nearest_mean", "RandomForestClassifier"]
    assert not here.failures
    assert list(there.replicates().excess) == list(here.replicates().excess)
    assert er.load(there.folder).summary.equals(here.summary)


def test_objects_are_keyed_by_content():
    def key(estimator):
        return experiment(S, estimator).key(50)

    def long_grid(middle):
        return GridSearchCV(SVC(), {"C": np.r_[np.ones(2000), middle, np.ones(2000)]})

    def cut_at(cut):
        return lambda x, y, **_: (cut, [1, 0])

    assert repr(long_grid(1)) == repr(long_grid(2))
    for make in long_grid, cut_at:
        assert key(make(1)) == key(make(1)) != key(make(2))
    assert key(SVC().fit([[0], [1]], [0, 1])) == key(SVC())


def test_a_grid_varies_the_parameters_of_an_object_and_leaves_it_unchanged():
    model = KNeighborsClassifier()
    grid = {"estimators.knn.params.n_neighbors": [1, 25]}
    one, many = run(S, {"name": "knn", "estimator": model}, 100, replicates=30, grid=grid).cells()
    assert one.mean_excess > 3 * many.mean_excess
    assert vars(model) == vars(KNeighborsClassifier())


def test_own_numbers_become_measures():
    def counting(x, y, **given):
        numbers = {"ones": y.sum(), "risk": Fraction(7)} | ({"sometimes": 1} if y[0] else {})
        return {"rule": nearest_mean(x, y, **given), **numbers}

    results = run(LOPSIDED, [counting, SEARCH], 50, replicates=40, sampling="stratified")
    rows = results.measures.set_index("measure")
    assert (rows["mean"]["ones"], rows["mean"]["own_risk"]) == (15, 7)
    assert 0 < rows["defined"]["sometimes"] < 40
    assert 1 < rows["mean"]["best_params_.max_depth"] < 3
    assert 0.5 < rows["mean"]["best_score_"] <= 1


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        ({"method": "sklearn", "class": "os.system"}, "not a scikit-learn classifier"),
        ({"method": "sklearn", "class": "absent.Model"}, "absent is not installed"),
        (pipeline({"class": "subprocess.Popen", "params": {"args": "true"}}), "steps.0.1.class: subprocess.Popen"),
        (pipeline({"class": "sklearn.svm.SVC", "C": 1}), "belong in its params"),
        (pipeline(described("svm.SVC", D=1)), "unexpected keyword argument 'D'"),
        (pipeline(described("svm.SVC", C=-1)), "'C' parameter"),
        (pipeline(described("preprocessing.StandardScaler")), "not a scikit-learn classifier"),
        (pipeline({"class": "imblearn.over_sampling.SMOKE"}, kind="imblearn.pipeline.Pipeline"), "SMOKE"),
        (GridSearchCV(SVC(), {"C": [-1]}), "'C' parameter"),
        (GridSearchCV(SVC(), {"D": [1]}), "Invalid parameter 'D'"),
        (SEARCH | {"attributes": "best_params_.C"}, "the keys are max_depth"),
        (SEARCH | {"attributes": "cv_results_"}, "must be one number"),
        (LinearRegression(), "not a scikit-learn classifier"),
        (SVC, r"SVC\(\)"),
        ({"estimator": "SVC()"}, "must be a model or a function"),
        (lambda x, y: None, "cannot be called"),
    ],
)
def test_a_model_that_cannot_be_built_is_refused_before_any_work(estimator, words):
    with pytest.raises(er.InputError, match=words):
        run(S, [estimator])
    assert not Path("results").exists()


def test_a_nested_class_weight_needs_a_decision():
    with pytest.raises(er.InputError, match="count twice"):
        run(S, pipeline(described("linear_model.LogisticRegression", class_weight="balanced")), weight=2)


def test_check_imports_nothing_outside_scikit_learn():
    path = write("smote.yaml", LOPSIDED, SMOTE)
    program = f"import sys, excessrisk; excessrisk.check({str(path)!r}); print('imblearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_an_edit_to_the_users_own_package_changes_the_key(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    keys = set()
    for text in "A = 1", "A = 2":
        (tmp_path / "my_models.py").write_text(text)
        keys.add(experiment(S, {"method": "sklearn", "class": "my_models.Model"}).key(50))
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (KNeighborsClassifier(25), "n_neighbors"),
        (lambda x, y, **_: lambda rows: np.full(len(rows), np.nan), "NaN"),
        (lambda x, y, **_: lambda rows: rows, "shape"),
        (lambda x, y, **_: {"k": 1}, "no 'rule'"),
        (lambda x, y, **_: {"rule": (0, [1, 0]), 1: 1, "1": 2}, "same as text"),
        (lambda x, y, **_: SVC().fit(x, y), "such as decision_function"),
        (lambda x, y, **_: {"rule": (0, [1, 0]), "kept": [1, 2]}, "'kept' must be one number"),
    ],
)
def test_a_failure_to_predict_names_its_replicate(estimator, words):
    [failure] = run(S, estimator, 20, replicates=5, measures="auc").failures
    assert words in failure
    assert "--replicate 0" in failure


def test_the_first_boundaries_are_kept_for_the_picture():
    def circle(x, y, **_):
        return lambda rows: np.sign(1 - (rows**2).sum(axis=1))

    results = run(S, circle, 30, replicates=3)
    [(_, _, cell)] = results.record.cells()
    regions = Stored(results.store, cell.key, cell.replicates).examples()
    assert isinstance(regions, Regions)
    inside = regions(np.array([[0.9, 0], [0, -0.9], [1.1, 0], [0, -1.1]])) > 0
    assert inside.tolist() == [[True, True, False, False]] * 3


@pytest.mark.slow
def test_noisy_quantiles_are_flagged_in_the_summary():
    def signs(x, y, **given):
        intercept, linear = nearest_mean(x, y, **given)
        return lambda rows: np.sign(intercept + rows @ linear)

    wide = {"dim": 10, "separation": 2}
    [noisy] = run(wide, signs, 200, replicates=300, points=64, out="few").cells()
    [quiet] = run(wide, signs, 200, replicates=300, points=8192, out="many").cells()
    [exact] = run(wide, nearest_mean, 200, replicates=300, out="exact").cells()
    assert "Test-set noise" in noisy.note
    assert "Test-set noise" not in quiet.note
    assert quiet.sd_risk == pytest.approx(exact.sd_risk, rel=0.1)


@pytest.mark.parametrize("weight", [1, 3])
def test_a_stack_is_accepted_though_it_shows_no_methods_before_it_is_fitted(weight):
    parts = [("bayes", GaussianNB())]
    found, expected = (
        columns(make_pipeline(StackingClassifier(parts, final, cv=2)), count=2, weight=weight)["excess"]
        for final in (None, LogisticRegression())
    )
    assert found == pytest.approx(expected)
    assert not run(S, StackingClassifier(parts, cv=2), 40, replicates=2, weight=weight).failures


def test_the_costs_never_silently_replace_a_models_own_threshold():
    model = make_pipeline(FixedThresholdClassifier(LogisticRegression(), threshold=0.2))
    with pytest.raises(er.InputError, match="its own threshold"):
        run(S, model, weight=3)


def test_nested_names_and_the_grids_of_searches_are_read_like_other_params():
    scaled = pipeline(described("preprocessing.MinMaxScaler"), described("linear_model.LogisticRegression"))
    changes = {"step0__feature_range": [-3, 3], "step1__class_weight": {"0": 1, "1": 2}}
    search = described(
        "model_selection.GridSearchCV",
        estimator={"class": scaled["class"], "params": scaled["params"]},
        param_grid={name: [value] for name, value in changes.items()},
        cv=2,
    )
    searched = columns({"method": "sklearn", **search}, count=2)["excess"]
    assert columns(scaled | {"params": scaled["params"] | changes}, count=2)["excess"] == pytest.approx(searched)
    assert columns(scaled, count=2)["excess"] != pytest.approx(searched)


def test_a_black_box_that_never_predicts_one_has_no_predictive_value():
    never = {"method": "sklearn", **described("dummy.DummyClassifier", strategy="constant", constant=0)}
    found = columns(never, count=40, measures=["ppv", "sensitivity"])
    assert np.isnan(found["ppv"]).all()
    assert not found["sensitivity"].any()


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["", "import threading\nLOCK = threading.Lock()"])
def test_a_module_that_a_function_calls_is_in_its_key_and_reaches_the_workers(monkeypatch, tmp_path, extra):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "my_cuts", None)
    del sys.modules["my_cuts"]
    source = tmp_path / "my_cuts.py"
    source.write_text(f"CUT = 0.0\nSIGN = 0\ndef cut(): return SIGN * CUT\n{extra}")
    cuts = importlib.import_module("my_cuts")

    @functools.cache
    def slope():
        return 1

    def fit(x, y, **_):
        cuts.SIGN = 1
        return cuts.cut(), [slope(), 0]

    before = experiment(S, fit).key(50)
    assert experiment(S, fit).key(50) == before
    cuts.CUT = 0.5
    assert experiment(S, fit).key(50) != before
    if extra:
        source.write_text(source.read_text().replace("0.0", "0.50"))
    else:
        source.unlink()
    given = study(S, [fit], 50, replicates=4)
    [there] = er.run(given, jobs=2, report=False, progress=False).cells()
    assert there.mean_excess == pytest.approx(columns(fit, S)["excess"][0])


def test_costly_models_are_expected_to_be_slow_at_large_sizes():
    def seconds(estimator):
        return pace.seconds_per_replicate(experiment(S, estimator), 10**5)

    for costly in GridSearchCV(SVC(), {"C": [1]}), pipeline(described("ensemble.RandomForestClassifier")):
        assert seconds(costly) > 100 * seconds(LogisticRegression())
