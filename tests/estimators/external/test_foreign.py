"""`python` and `sklearn` estimators."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import excessrisk as er
from helpers import S, cli, run, study, write
from helpers_runs import assert_same, blocks

LDA = """
import numpy as np
def fit(x, y, *, weight, rng, divisor):
    print("chatter")
    means = np.array([x[y == k].mean(axis=0) for k in (0, 1)])
    linear = np.linalg.solve((x - means[y]).T @ (x - means[y]) / (len(y) - divisor), means[1] - means[0])
    return np.log(weight * y.mean() / (1 - y.mean())) - linear @ means.mean(axis=0), linear
"""
SHIFTED = {"class0": {"mean": [10, -5], "cov": [4, 9]}, "class1": {"mean": [13, -4], "cov": [1, 9]}}


def own(body=None, **options):
    if body:
        Path("rule.py").write_text(f"import numpy as np\ndef fit(x, y, *, weight, rng):\n    {body}\n")
    return {"method": "python", "target": "rule.py:fit", **options}


def test_foreign_estimators_see_the_same_draws():
    Path("rule.py").write_text(LDA)
    logistic = {"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}
    logistic["params"] = {"alpha": 0, "solver": "newton-cholesky", "tol": 1e-12}
    results = run(SHIFTED, ["lda", own(params={"divisor": 2}), "logistic", logistic], 80, replicates=40, weight=3)
    excess = results.replicates().pivot(index="replicate", columns="estimator", values="excess")
    np.testing.assert_allclose(excess.python, excess.lda, rtol=1e-8)
    np.testing.assert_allclose(excess.sklearn, excess.logistic, rtol=1e-5)
    assert list(results.verdicts.verdict[1::2]) == ["no_prediction"] * 2


def test_what_the_users_code_prints_stays_out_of_the_output():
    Path("rule.py").write_text(LDA)
    path = write(estimators=own(params={"divisor": 2}))
    assert cli("replay", path, "--estimator", "python", "--n", 20, "--replicate", 0).stdout.startswith("{")


@pytest.mark.parametrize(
    "estimator",
    [
        "np.random.seed(1); return 0, x[y == 1].mean(axis=0)",
        "return 0, np.random.normal(size=2)",
        "return 0, rng.normal(size=2), np.eye(2)",
        {"method": "sklearn", "class": "sklearn.linear_model.SGDClassifier"},
    ],
)
def test_replicates_differ_and_repeat(estimator):
    estimator = own(estimator) if isinstance(estimator, str) else estimator
    first, second = (run(S, [estimator], 30, replicates=20, out=out).replicates() for out in "ab")
    assert first.excess.nunique() == 20
    assert_same(first, second)


@pytest.mark.parametrize("fault", ["1 / 0", "exit(3)", "(np.nan, [1, 0])", "(0, [1, 0, 0])", "None", "(0, [1j, 0])"])
def test_failure_is_counted_and_names_the_replay(fault):
    path = write(
        "my study.yaml",
        S,
        ["lda", own(f"return {fault} if x[0, 0] > 2 else (0, [1, 0])", name="my rule")],
        replicates=60,
    )
    result = cli("run", path, "--jobs", 1, "--no-report")
    lda, mine = er.load("results/my study").summary.itertuples()
    assert (result.exit_code, lda.failed, 0 < mine.failed < 60) == (1, 0, True)
    assert np.isfinite(lda.mean_excess)
    assert (mine.mean_excess, mine.failure_rate) == (0, mine.failed / 60)
    [message] = [line for line in result.stderr.splitlines() if "excessrisk replay" in line]
    assert '"status": "failed"' in cli(*shlex.split(message.partition("excessrisk ")[2])).stdout


def test_a_failure_names_the_line_in_the_users_file():
    assert "NameError" in (error := er.replay(study(S, own("return oops")), "python", 20, 0).error)
    assert "rule.py:3 in fit" in error


def test_editing_the_file_or_its_neighbour_recomputes():
    estimator, found = own("from tools.shift import SHIFT; return SHIFT, [1, 0]"), []
    Path("tools").mkdir()
    for shift in 1, 2, 1:
        Path("tools/shift.py").write_text(f"SHIFT = {shift}")
        found.append(run(S, [estimator], replicates=3).summary.mean_excess[0])
    assert found[0] == found[2] < found[1]
    assert len(blocks()) == 2
    assert run(S, [own("return 0, [1, 0]")], replicates=3).summary.mean_excess[0] == 0


def test_check_predict_and_report_run_no_user_code():
    Path("rule.py").write_text("open('ran', 'w').close()\ndef fit(x, y, *, weight, rng): return 1, [1, 0]")
    path = write(estimators=own(), replicates=5)
    assert cli("run", path, "--jobs", 1, "--no-report").exit_code == 0
    Path("ran").unlink()
    assert [cli(*line).exit_code for line in [("check", path), ("predict", path), ("report", "results/study")]] == [
        0
    ] * 3
    assert not Path("ran").exists()


@pytest.mark.slow
def test_a_script_needs_no_main_guard():
    mine = study(S, ["lda", own("return 0, rng.normal(size=2)")], replicates=600)
    lines = ["import excessrisk as er", "print('once')", f"print(er.run({mine}, jobs=2, report=False).complete)"]
    Path("script.py").write_text("\n".join(lines))
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout.split() == [
        "once",
        "True",
    ]
