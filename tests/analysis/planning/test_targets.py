"""Plans for any measure, and answers that cannot mislead."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import excessrisk as er
from excessrisk_analysis.planning import pilot_range
from excessrisk_sim.errors import InputError
from excessrisk_sim.measures.table import MEASURES
from excessrisk_sim.study.loading import load
from helpers import BINARY, CURVED, LOGISTIC, ROOT, S, cli, experiment, nearest_mean, run, study, write

PAVLOU = {"model": "logistic", "dim": 10, "prior": 0.2, "auc": 0.85}
RARE = {"model": "logistic", "dim": 10, "prior": 0.05, "auc": 0.75}


def planned(population=S, estimator="lda", keys=(), **target):
    [row] = er.plan(study(population, [estimator], **dict(keys)), progress=False, **target).itertuples()
    return row


@pytest.mark.parametrize(
    ("target", "published"),
    [({"at_least": 0.9, "assurance": 0.5}, 535), ({"at_least": 0.85, "at_most": 1.15, "assurance": 0.8}, 701)],
)
def test_the_examples_of_samplesizedev(target, published):
    row = planned(PAVLOU, "logistic", measure="calibration_slope", **target)
    assert row.n_simulated == pytest.approx(published, rel=0.04)
    assert row.n_high - row.n_low <= 2 * 1.96 * 0.01 * row.n_simulated + 1
    assert (row.events, row.best) == (pytest.approx(0.2 * row.n_simulated), 1)


@pytest.mark.parametrize(
    ("measure", "target"),
    [
        ("auc", {"at_least": 0.9}),
        ("brier", {"at_most": 0.12, "assurance": 0.9}),
        ("calibration_intercept", {"at_least": -0.4, "at_most": 0.3, "assurance": 0.7}),
        ("risk", {"at_most": 0.18}),
    ],
)
def test_the_target_is_just_met_on_other_draws(measure, target):
    population = {"dim": 8, "separation": 2}
    row = planned(population, measure=measure, **target)

    def margin(n):
        """In standard errors."""
        results = run(population, "lda", n, measures=[measure], seed=9, replicates=4000)
        values = results.replicates()[measure].to_numpy()
        slack = np.minimum(values - target.get("at_least", -np.inf), target.get("at_most", np.inf) - values)
        slack = (slack >= 0) - target["assurance"] if "assurance" in target else slack
        return slack.mean() / stats.sem(slack)

    assert margin(row.n_high) > -3.5
    assert margin(row.n_low - 1) < 3.5
    assert margin(int(0.8 * row.n_simulated)) < -3.5


def test_an_undefined_value_is_a_miss():
    """Any slope will do, so only separated samples miss."""
    row = planned(S, "logistic", measure="calibration_slope", at_least=-1e9, assurance=0.9)
    statuses = experiment(S, "logistic", seed=3).simulate(row.n_simulated, 0, 20_000).columns["status"]
    assert 0.89 < (statuses == 0).mean() < 0.93
    assert "count as misses" in row.reason


@pytest.mark.parametrize("population", [S | {"prior": 0.3}, LOGISTIC, BINARY])
@pytest.mark.parametrize("weight", [1, 4])
def test_the_trivial_value_is_that_of_the_rule_with_only_the_prior(population, weight):
    names = [name for name in MEASURES if name not in ("risk", "coefficient_error", "cv_error")]
    names.remove("calibration_intercept")  # a perfect value, which must not be taken for a target that needs no data
    each = experiment(
        population, {"method": "fixed", "intercept": np.log(weight * 3 / 7)}, weight=weight, measures=names
    )
    columns = each.simulate(500, 0, 50).columns
    for measure in each.panel.measures:
        values = columns[measure.name]
        assert measure.trivial == pytest.approx(values.mean(), abs=4 * stats.sem(values) + 1e-4, nan_ok=True)


def test_above_the_floor_is_the_floor_plus_that_excess():
    floor = er.predict(study(CURVED)).floor[0]
    above = planned(CURVED, above_floor=0.002)
    same = planned(CURVED, excess=floor + 0.002)
    assert (above.n_simulated, above.n_theory) == (same.n_simulated, same.n_theory)
    assert "--above-floor" in planned(CURVED, excess=0.002).reason


def test_an_unknown_floor_is_simulated_and_said_to_be():
    """On these classes the nearest mean has a floor that is not known to theory, but is that of a fixed rule."""
    population = {"class0": {"mean": [0, 0], "cov": [1, 4]}, "class1": {"mean": [2, 2], "cov": [1, 4]}}
    floor = er.predict(study(population, {"method": "fixed", "intercept": -4, "linear": [2, 2]})).floor[0]
    row = planned(population, nearest_mean, above_floor=0.01, jobs=1)
    assert float(re.search(r"extrapolated from sizes up to [\d,]+ as ([\d.]+)", row.reason)[1]) == pytest.approx(
        floor, rel=0.03
    )
    assert row.n_low <= planned(population, nearest_mean, excess=floor + 0.01, jobs=1).n_simulated <= row.n_high


def test_a_number_that_the_fits_report_can_be_the_target():
    def with_gap(x, y, **keys):
        return {"rule": nearest_mean(x, y, **keys), "gap": x[y == 1, 0].mean() - x[y == 0, 0].mean()}

    row = planned(S, with_gap, {"sampling": "balanced"}, measure="gap", at_least=1.5, assurance=0.9, jobs=1)
    assert row.n_low <= np.ceil((2 * stats.norm.ppf(0.9) / 0.5) ** 2) <= row.n_high
    with pytest.raises(InputError, match="no measure is named 'gaps'"):
        planned(S, with_gap, measure="gaps", at_least=1, jobs=1)


@pytest.mark.parametrize(
    ("population", "target", "words"),
    [
        (RARE, {"excess": 0.01}, ["met with no data", "far from the simulated"]),
        (S, {"excess": 1}, ["looks like a percentage; for 1%, give 0.01"]),
        (S, {"measure": "auc", "at_least": 85}, ["give 0.85", "cannot be met", "0.9214"]),
        (RARE, {"measure": "sensitivity", "at_least": 0.5}, ["cannot be met", "Only a bound below"]),
    ],
)
def test_what_must_be_said(population, target, words):
    reason = planned(population, **target).reason
    assert [each for each in words if each not in reason] == []


def test_no_rule_can_beat_the_bayes_rule_and_an_ordinary_answer_needs_no_caution():
    assert "by any rule" in planned(S, nearest_mean, measure="brier", at_most=0.1).reason
    assert planned({"dim": 5, "separation": 2}, excess=0.005).reason == ""


def test_the_answer_does_not_depend_on_the_workers():
    target = {"measure": "mape", "at_most": 0.05, "assurance": 0.8}
    assert str(planned(LOGISTIC, **target, jobs=1)) == str(planned(LOGISTIC, **target, jobs=2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give one target"),
        (["--excess", 0.1, "--measure", "auc", "--at-least", 0.8], "give one target"),
        (["--measure", "auc"], "needs a bound"),
        (["--excess", 0.1, "--at-most", 1], "bounds for a --measure"),
        (["--measure", "auc", "--at-least", 0.9, "--at-most", 0.8], "must be below"),
        (["--measure", "slope", "--at-least", 0.9], "calibration_slope"),
        (["--above-floor", -1], "above 0"),
        (["--excess", 0.1, "--page", "s.yaml"], "must end in .html"),
    ],
)
def test_refusals(options, message):
    result = cli("plan", write("s.yaml", S), *options)
    assert (result.exit_code, message in result.stderr) == (2, True)


def pilot_of(rng, rows=100, dim=10):
    y = rng.random(rows) < 0.5
    x = rng.standard_normal((rows, dim)) + 2 * np.outer(y, np.eye(dim)[0])
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y.astype(int))
    return {"model": "pilot", "file": frame, "label": "y", "use": "gaussian"}


@pytest.mark.slow
def test_plans_from_synthetic_pilots_reach_the_assurance_on_average():
    """With the prior given, a pilot's n depends on its separation alone, so a few plans serve for all 200."""
    rng = np.random.default_rng(1)
    pilots = [load(study(pilot_of(rng) | {"prior": 0.5})).cases[0].settings.population for _ in range(200)]
    grid = np.linspace(1, 3.2, 9)
    sizes = [planned({"dim": 10, "separation": d}, excess=0.01, assurance=0.8).n_simulated for d in grid]
    truth = experiment({"dim": 10, "separation": 2}, "lda")
    planned_sizes = np.interp([pilot.strength for pilot in pilots], grid, sizes).round().astype(int).tolist()
    reached = [(truth.simulate(n, 0, 500).columns["excess"] <= 0.01).mean() for n in planned_sizes]
    assert np.mean(reached) == pytest.approx(0.8, abs=0.04)


def test_the_range_of_a_pilot_covers_the_plans_across_its_interval():
    pilot = pilot_of(np.random.default_rng(2), dim=3) | {"prior": 0.5}
    row = planned(pilot, excess=0.01)
    interval = load(study(pilot)).cases[0].settings.population.compute_strength_interval()
    largest, smallest = (planned({"dim": 3, "separation": d}, excess=0.01).n_simulated for d in interval)
    assert (row.n_pilot_low, row.n_pilot_high) == pytest.approx((smallest, largest), rel=0.05)


@pytest.mark.parametrize("peak", [0.08, 0.5, 1.93])
def test_a_narrow_peak_within_the_interval_is_found(peak):
    def size_at(separation):
        return 1 + 1000 * np.exp(-2 * abs(separation - peak)) * min(1, separation / peak)

    found = pilot_range.over_interval((0, 2), {}, size_at)
    assert (found.low, found.high) == (1, pytest.approx(1000, rel=0.08))


def test_the_page():
    title = "<b>Pilot</b> & co"
    file = str(ROOT / "configs/pilot_synthetic.csv")
    keys = study({"model": "pilot", "file": file, "label": "outcome", "positive": "readmitted"}, title=title)
    [row] = er.plan(keys, 0.01, 0.8, page="plan.html", progress=False).itertuples()
    page = Path("plan.html").read_text()
    text = re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert f"a sample size of {row.n_simulated}, with about {row.events:.0f} events" in text
    assert f"ranges from {row.n_pilot_low} to {row.n_pilot_high}" in text
    assert all(words in text for words in ["prevalence of 0.239", "Monte Carlo error", "subsamples of the pilot"])
    assert not re.search(r"\bC\b|\bprior\b|\bnan\b", text)
    assert title not in page
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"]


@pytest.mark.parametrize("target", [{"excess": 0.01}, {"measure": "auc", "at_least": 0.9}])
def test_a_page_gives_no_sentence_for_a_target_that_is_empty_or_out_of_reach(target):
    planned(RARE, page="plan.html", **target)
    assert "<blockquote>" not in Path("plan.html").read_text()


@pytest.mark.parametrize("training", [{"class1": {"mean": 1}}, {"label_noise": 0.1}])
def test_a_page_needs_no_subsamples_where_the_rows_cannot_give_them(training):
    pilot = pilot_of(np.random.default_rng(2), dim=2)
    planned(pilot, keys={"training": training, "sampling": "balanced"}, above_floor=0.01, page="plan.html")
    assert "subsamples" not in Path("plan.html").read_text()


def test_nothing_is_written_over_a_pilot():
    Path("studies").mkdir()
    pilot = pilot_of(np.random.default_rng(2), dim=2)
    pilot["file"].to_csv("studies/pilot.csv", index=False)
    before = Path("studies/pilot.csv").read_bytes()
    path = write("studies/s.yaml", pilot | {"file": "pilot.csv"}, replicates=10)
    assert cli("run", path, "--no-report").exit_code == 0
    replay = ["replay", path, "--estimator", "lda", "--n", 100, "--replicate", 0, "--rows"]
    for command in ["export", "results/s", "--to"], replay:
        assert "pilot file" in cli(*command, "studies/pilot.csv").stderr
    assert Path("studies/pilot.csv").read_bytes() == before
