"""`replay` never passes another draw off as the stored one."""

import json
import shutil
from pathlib import Path

import pytest

import excessrisk as er
from excessrisk_sim.run import experiment as experiments
from excessrisk_sim.run import record
from helpers import ROOT, S, cli, study, write

FORMAT_1 = ROOT / "tests/data/format-1"
RULE = """
import pathlib
def fit(x, y, *, weight, rng):
    return -float(pathlib.Path("threshold.txt").read_text()), [1.0, 0.0]
"""


@pytest.fixture
def format_1_study():
    [case] = json.loads((FORMAT_1 / "study.json").read_text())["study"]["cases"]
    Path("format-1.yaml").write_text(json.dumps(case["settings"]))
    shutil.copy(ROOT / "configs/median_rule.py", ".")
    return "format-1.yaml"


@pytest.mark.parametrize("out", ["results", FORMAT_1.parent, FORMAT_1])
@pytest.mark.parametrize("estimator", ["qda", "logistic", "python"])
def test_a_draw_of_older_code_is_not_passed_off(format_1_study, out, estimator):
    shutil.copytree(FORMAT_1, "results/format-1")
    stored = er.load(FORMAT_1).replicates().set_index(["estimator", "n", "replicate"]).excess[estimator, 100, 3]
    options = ["--estimator", estimator, "--n", 100, "--replicate", 3]
    result = cli("replay", format_1_study, *options, "--out", out, "--rows", "rows.csv")
    assert (result.exit_code, result.stdout) == (1, "")
    for words in "cannot be redrawn by this version", f"status ok and excess {stored}", "excessrisk 0.1.0":
        assert words in result.stderr
    assert not Path("rows.csv").exists()
    with pytest.raises(er.RunError, match="cannot be redrawn"):
        er.replay(format_1_study, estimator, 100, 3, out=out)
    assert er.replay(format_1_study, estimator, 100, 80, out=out).status == "ok"  # which was never stored


def test_an_equal_draw_of_older_code_is_replayed(monkeypatch):
    path = write("s.yaml", S, "logistic", 8, replicates=20)
    with monkeypatch.context() as patch:
        for module in experiments, record:
            patch.setattr(module, "own_code_digest", lambda: "older")
        stored = er.run(path, report=False, progress=False).replicates()
    assert {"ok", "separated"} <= set(stored.status)
    assert [er.replay(path, "logistic", 8, index).excess for index in range(20)] == list(stored.excess)


def test_a_changed_data_file_is_noticed_and_a_mended_estimator_can_be_tried(caplog):
    Path("rule.py").write_text(RULE)
    Path("threshold.txt").write_text("1.5")
    own = study(S, {"method": "python", "target": "rule.py:fit"}, replicates=5)
    er.run(own, jobs=1, report=False, progress=False)
    assert er.replay(own, "python", 100, 0).intercept == pytest.approx(-1.5)
    Path("threshold.txt").write_text("2")
    for function in er.replay, er.rows:
        with pytest.raises(er.RunError, match="cannot be redrawn"):
            function(own, "python", 100, 0)
    Path("rule.py").write_text(RULE.replace("-float", "+float"))
    assert er.replay(own, "python", 100, 0).intercept == pytest.approx(2)
    assert "has changed since" in caplog.text
