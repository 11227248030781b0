"""An exception, a crash or a hang costs one replicate."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.linear_model import LogisticRegression

import excessrisk as er
from excessrisk_analysis.report import ranking
from excessrisk_sim.run import supervisor
from helpers import S, cli, fit_lda, format_summary, get_measure, plan, run, study, write
from helpers_populations import draw, posterior
from helpers_runs import started, wait_for

FAULTY_RULE = """
import os, time
def fit(x, y, *, weight, rng, fault):
    if x[0, 0] > 2.5:
        exec(fault)
    return 0.0, x[y == 1].mean(axis=0) - x[y == 0].mean(axis=0)
"""


def create_faulty_estimator(fault):
    Path("rule.py").write_text(FAULTY_RULE)
    return {"method": "python", "name": "faulty", "target": "rule.py:fit", "params": {"fault": fault}}


def test_successful_fits_are_reported_without_a_winner_or_verdict():
    estimators = ["lda", create_faulty_estimator("1/0") | {"constant": 0.5}]
    results = run(S, estimators, [50, 200], replicates=200, measures=["auc"])
    replicates = results.replicates().query("estimator == 'faulty' and n == 50")
    cell = results.summary.iloc[2]
    assert 0 < cell.failure_rate == (replicates.status == "failed").mean() < 0.1
    assert cell.mean_risk == pytest.approx(replicates.risk.mean())
    assert get_measure(results, "auc", "faulty")["mean"] == pytest.approx(replicates.auc.mean())
    assert results.verdicts.verdict[1] == "inconclusive"
    assert results.efficiency.difference.isna().all()
    assert not ranking.standings(results, "risk").rankings()
    assert "% failed)" in format_summary(results)
    assert "faulty failed in" in (er.write_report(results.folder).folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("fault", "words"), [("os.abort()", "SIGABRT"), ("os._exit(3)", "exit status 3"), ("time.sleep(1e4)", "timed out")]
)
def test_crash_or_hang_fails_only_its_replicate(fault, words):
    expected = run(S, [create_faulty_estimator("1/0")], 20, replicates=30, out="raised").replicates()
    first = int(expected.replicate[expected.status == "failed"].min())
    path = write("s.yaml", S, [create_faulty_estimator(fault), "lda"], 20, replicates=30, timeout=1)
    result = cli("run", path, "--jobs", 1, "--no-report")
    assert result.exit_code == 1
    assert f"at n = 20 (replicate {first}: the fit" in result.stderr
    assert words in result.stderr
    replicates = er.load("results/s").replicates().query("estimator == 'faulty'")
    np.testing.assert_array_equal(replicates.excess, expected.excess)
    assert Path("results/s/summary.csv").exists()
    assert words in er.replay(path, "faulty", 20, first).error
    assert len(er.rows(path, "faulty", 20, first)) == 20
    assert er.export("results/s", "all.csv", coefficients=True) == 60


def test_default_timeout_follows_the_calls_so_far(monkeypatch):
    monkeypatch.setattr(supervisor, "MIN_TIMEOUT_SECONDS", 0.5)
    assert "timed out" in run(S, [create_faulty_estimator("time.sleep(1e4)")], 20, replicates=30).failures[0]


@pytest.mark.slow
def test_cell_in_which_every_fit_crashes_is_abandoned():
    results = run(S, [lambda x, y, *, weight, rng: os.abort(), "lda"], replicates=1000)
    assert results.summary.failed.tolist() == [1000, 0]


def test_population_that_raises_fails_only_its_replicates():
    def draw_unreliably(n, *, rng):
        rows = draw(n, rng=rng)
        if rng.random() < 0.01:
            raise ValueError("no rows today")
        return rows

    population = {"model": "python", "dim": 2, "target": draw_unreliably, "posterior": posterior}
    results = run(population, ["lda", fit_lda], [20, 40], replicates=200)
    assert results.summary.failed.between(1, 20).all()
    assert "no rows today" in results.failures[0]
    reliable = run(population | {"target": draw}, "lda", 20, replicates=200, out="reliable").replicates()
    replicates = results.replicates()[:200]
    is_success = replicates.status != "failed"
    np.testing.assert_array_equal(replicates.excess[is_success], reliable.excess[is_success])


def test_rerun_keeps_a_lasting_failure_and_repairs_a_transient_one(caplog):
    caplog.set_level("INFO")
    estimator = create_faulty_estimator("assert not os.path.exists('broken')")
    Path("broken").touch()
    assert run(S, [estimator], 20, replicates=100).failures
    assert run(S, [estimator], 20, replicates=100).failures
    assert "simulated 0 replicates and reused 100" in caplog.text
    Path("broken").unlink()
    assert not run(S, [estimator], 20, replicates=100).failures


def test_plan_for_a_mean_reports_failures_and_exits_with_1():
    result = cli("plan", write("s.yaml", S, [create_faulty_estimator("1/0")]), "--excess", 0.02, "--jobs", 1)
    assert result.exit_code == 1
    assert "of the fits failed, which the mean leaves out" in result.stdout


@pytest.mark.slow
def test_failure_is_a_miss_under_an_assurance():
    population = {"model": "logistic", "dim": 4, "prior": 0.1, "auc": 0.8}
    target = {"measure": "auc", "at_least": 0.74, "assurance": 0.8}
    row = plan(population, [make_pipeline(SMOTE(), LogisticRegression())], target=target)
    assert row.n_simulated == pytest.approx(110, rel=0.15)
    assert "count as misses" in row.reason


@pytest.mark.slow
@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_run_stops_without_orphans_while_a_fit_holds_the_gil(signal_number, jobs):
    estimator = create_faulty_estimator("open('stuck', 'w').close(); import re; re.match('(a+)+b', 'a' * 99)")
    command = started("run", write("s.yaml", S, [estimator], 20, replicates=1000), "--jobs", jobs)
    wait_for(Path("stuck").exists)
    children = psutil.Process(command.pid).children(recursive=True)
    sent_at = time.monotonic()
    command.send_signal(signal_number)
    _, stderr = command.communicate(timeout=20)  # the workers hold this pipe too
    assert time.monotonic() - sent_at < 10
    assert children
    wait_for(lambda: all(not child.is_running() or child.status() == psutil.STATUS_ZOMBIE for child in children), 10)
    if signal_number == signal.SIGINT:
        assert command.returncode == 130
        assert "of faulty at n = 20" in stderr


def test_precision_is_reached_despite_a_few_failures():
    results = er.run(study(S, [create_faulty_estimator("1/0")], 20, precision=0.02), report=False, progress=False)
    [cell] = results.summary.itertuples()
    assert (cell.stopped, cell.replicates > 2000, cell.failed > 0) == ("precision", True, True)
