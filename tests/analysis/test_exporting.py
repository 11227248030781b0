"""The measures and coefficients of each replicate, in `export` and `replay`."""

import json
import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import excessrisk as er
from excessrisk_analysis import coefficients
from helpers import CURVED, ROOT, S, cli, run, study, write
from helpers_tables import rewrite_blocks

TREE = {"name": "tree", "method": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier"}
OWN = {"method": "python", "target": "rule.py:fit"}
RULE = """
import pathlib
def fit(x, y, *, weight, rng):
    scale = float((pathlib.Path(__file__).parent / "scale.txt").read_text())
    return 0.0, scale * x[y == 1].mean(axis=0)
"""


@pytest.mark.parametrize("name", ["all.csv", "all.parquet"])
def test_export_and_replay_give_the_same_measures_and_coefficients(name, monkeypatch):
    monkeypatch.setattr(coefficients, "NUMBERS_IN_PIECE", 1)
    monkeypatch.setattr(coefficients, "FEWEST_IN_PIECE", 16)
    measures = ["error", "log_loss", {"measure": "calibration_intercept", "name": "intercept"}]
    path = write("study.yaml", CURVED, ["logistic", "qda", TREE], 20, replicates=40, measures=measures)
    results = er.run(path, jobs=1, report=False, progress=False)
    assert cli("export", "results/study", "--to", name, "--coefficients").exit_code == 0
    table = pd.read_csv(name) if name.endswith(".csv") else pd.read_parquet(name)
    frame = results.replicates(coefficients=True)
    pd.testing.assert_frame_equal(table.drop(columns="case_name"), frame.drop(columns="case_name"))
    assert list(table)[:6] == ["case", "estimator", "n", "replicate", "status", "excess"]
    assert not list(Path().glob(".*export*"))

    for row in table.query("replicate in (0, 37)").to_dict("records"):
        arguments = ["--estimator", row["estimator"], "--n", 20, "--replicate", row["replicate"]]
        fit = json.loads(cli("replay", path, *arguments).stdout)
        is_tree = row["estimator"] == "tree"
        assert ("noise" in fit) == (fit["linear"] is None) == is_tree
        replayed = {name: fit.get(name) for name in ("risk", "error", "log_loss", "noise")}
        replayed["intercept"] = fit["measures"]["intercept"]
        replayed["rule_intercept"] = fit["intercept"]
        replayed["linear_2"] = fit["linear"] and fit["linear"][1]
        replayed["quadratic_1_2"] = fit["quadratic"] and fit["quadratic"][0][1]
        for column, value in replayed.items():
            assert row[column] == pytest.approx(math.nan if value is None else value, nan_ok=True), column
    assert np.isinf(table.query("estimator == 'tree'")["log_loss"]).all()


def test_a_replicate_has_its_measures_as_attributes():
    fit = er.replay(study(measures=["auc", "error"]), "lda", 100, 3)
    assert fit.auc == fit.measures["auc"]
    assert fit.risk == fit.measures["error"]
    assert fit.error is None
    assert not hasattr(fit, "brier")
    assert pickle.loads(pickle.dumps(fit)) == fit


def test_cases_may_differ_in_their_measures_and_dimension():
    cases = [{"measures": ["auc"]}, {"measures": [{"measure": "ppv", "name": "=ppv"}], "population.dim": 3}]
    results = run(S, "lda", replicates=10, cases=cases)
    er.export(results.folder, "all.csv", coefficients=True)
    counts = pd.read_csv("all.csv").groupby("case")[["auc", "'=ppv", "linear_2", "linear_3"]].count()
    assert counts.to_numpy().tolist() == [[10, 0, 10, 0], [0, 10, 10, 10]]


@pytest.mark.parametrize("change", ["code", "data", "gone"])
def test_coefficients_are_refused_once_the_users_files_have_changed(change):
    Path("project").mkdir()
    Path("project/rule.py").write_text(RULE)
    Path("project/scale.txt").write_text("1")
    cli("run", write("project/s.yaml", S, OWN, replicates=10), "--no-report", "--jobs", 1)
    assert cli("export", "results/s", "--to", "all.csv", "--coefficients").exit_code == 0
    before = Path("all.csv").read_bytes()
    if change == "code":
        Path("project/rule.py").write_text(RULE.replace("scale *", "2 * scale *"))
    elif change == "data":
        Path("project/scale.txt").write_text("2.0")
    else:
        Path("project/rule.py").unlink()
    refused = cli("export", "results/s", "--to", "all.csv", "--coefficients")
    assert refused.exit_code == 1
    assert "cannot be recovered" in refused.stderr
    assert Path("all.csv").read_bytes() == before
    assert cli("export", "results/s", "--to", "all.csv").exit_code == 0


def test_coefficients_are_refused_if_one_refit_differs():
    results = run(replicates=30)
    excess = results.replicates()["excess"].to_numpy(copy=True)
    excess[17] *= 1.001
    rewrite_blocks(results, results.record.cases[0].curves[0].cells[0], excess=excess)
    with pytest.raises(er.RunError, match="Replicate 17 was stored with"):
        er.export(results.folder, "all.csv", coefficients=True)
    assert not Path("all.csv").exists()


def test_a_failed_fit_has_no_coefficients():
    Path("rule.py").write_text("def fit(x, y, *, weight, rng):\n    return 1 / (rng.random() < 0.8), [1.0, 0.0]\n")
    table = run(S, OWN, replicates=40).replicates(coefficients=True)
    assert table["intercept"].isna().tolist() == (table["status"] == "failed").tolist()
    assert table["intercept"].isna().any()


def test_a_study_with_objects_is_given_again():
    given = study(S, [LogisticRegression()], replicates=4)
    results = er.run(given, jobs=1, report=False, progress=False)
    assert results.replicates(coefficients=True)["intercept"].count() == 4
    with pytest.raises(er.RunError, match="`study`"):
        er.export(results.folder, "all.csv", coefficients=True)
    assert er.export(results.folder, "all.csv", coefficients=True, study=given) == 4


def test_a_fits_own_numbers_are_exported_and_replayed():
    def fit(x, y, *, weight, rng):
        numbers = {"first": x[0, 0]} if x[0, 0] > 0 else {}
        return {"rule": (0.0, [1.0, 0.0]), "n": len(y), **numbers}

    given = study(S, ["lda", fit], replicates=40)
    table = er.run(given, jobs=1, report=False, progress=False).replicates()
    assert table.groupby("estimator")["own_n"].count().to_dict() == {"fit": 40, "lda": 0}
    assert 0 < table["first"].count() < 40
    row = table.dropna(subset="first").iloc[0]
    replayed = er.replay(given, "fit", 100, int(row["replicate"]))
    assert (replayed.first, replayed.own_n) == (row["first"], 100)


def test_a_folder_of_other_draws_exports_its_risk_but_no_coefficients():
    shutil.copytree(ROOT / "tests/data/format-1", "old")
    assert er.export("old", "all.csv") == pd.read_csv("all.csv")["risk"].count()
    shutil.copy(ROOT / "configs/median_rule.py", ".")
    with pytest.raises(er.RunError, match="other versions"):
        er.export("old", "all.csv", coefficients=True)
