"""Replicates are recomputed only when something that determines them has changed."""

import importlib.metadata
import logging
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import excessrisk as er
from excessrisk_sim.run import record
from helpers import S, run, study
from helpers_populations import DRAWN, GAUSSIANS
from helpers_runs import assert_same

RULE = """
import sklearn
def fit(x, y, *, weight, rng):
    with open("fits", "a") as file:
        file.write("x")
    return {"rule": (0.0, x[y == 1].mean(axis=0)), "area": 1.5}
"""
OWN = {"method": "python", "target": "rule.py:fit"}


@pytest.fixture(autouse=True)
def write_rule(caplog):
    caplog.set_level(logging.INFO)
    Path("rule.py").write_text(RULE)


def count_simulated(caplog):
    messages = [entry for entry in caplog.records if "simulated" in entry.msg]
    return int(messages[-1].args[1].replace(",", ""))


@pytest.mark.parametrize("population", [S, S | {"df": 6}])
def test_removed_or_renamed_measure_costs_nothing(population, caplog):
    keys = {"population": population, "estimators": ["logistic", OWN], "sample_sizes": 12, "replicates": 40}
    run(measures=["auc", "brier", {"measure": "cv_error", "folds": 2}], **keys)
    for index, measures in enumerate([[{"measure": "auc", "name": "area"}, "brier"], ["auc"], []]):
        assert er.check(study(measures=measures, **keys)).stored.tolist() == [40, 40]
        reused = run(measures=measures, **keys)
        assert count_simulated(caplog) == 0
        pd.testing.assert_frame_equal(reused.measures, run(measures=measures, out=f"fresh{index}", **keys).measures)
    run(measures=[{"measure": "cv_error", "folds": 3}], **keys)
    assert count_simulated(caplog) == 80


def test_comments_and_line_endings_cost_nothing(caplog):
    Path("gaussians.py").write_text(GAUSSIANS)
    first = run(DRAWN, [OWN], replicates=10).replicates()
    for name in "rule.py", "gaussians.py":
        Path(name).write_text(f'"""A docstring."""\n# A comment.\n{Path(name).read_text()}', newline="\r\n")
    run(DRAWN, [OWN], replicates=10)
    assert count_simulated(caplog) == 0
    Path("gaussians.py").write_text(f"{GAUSSIANS}\nUNUSED = 1")
    assert_same(run(DRAWN, [OWN], replicates=10).replicates(), first)
    assert count_simulated(caplog) == 10


DICT_STUDY = """
import logging, sys, numba, excessrisk as er
logging.basicConfig(level="INFO", stream=sys.stdout)
{comment}
class Shift:
    size: float = 2.0

@numba.njit
def add(a, b):
    return a + b

def draw(n, *, rng):
    y = rng.random(n) < 0.5
    return add(rng.standard_normal(n), Shift.size * y), y

study = dict(population=dict(model="python", dim=1, target=draw), estimators="lda", sample_sizes=20, replicates=5)
print(er.run(study, report=False, progress=False).summary.mean_risk[0])
"""


@pytest.mark.slow
def test_dict_study_has_the_same_key_in_every_process():
    outputs = []
    for comment in "", "# A comment.\n\n":
        Path("script.py").write_text(DICT_STUDY.format(comment=comment))
        outputs.append(subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True).stdout)
    assert "simulated 0 replicates" in outputs[1]
    assert outputs[0].split()[-1] == outputs[1].split()[-1]


def test_library_upgrade_recomputes_only_its_cells_once(monkeypatch, caplog):
    def run_all():
        run(S, ["lda", GaussianNB(), {"method": "sklearn", "class": "sklearn.svm.SVC"}, OWN], replicates=10)
        return count_simulated(caplog)

    def get_version(name, installed=importlib.metadata.version):
        return "1.10.99" if name == "scikit-learn" else installed(name)

    assert run_all() == 40
    with monkeypatch.context() as patch:
        patch.setattr(importlib.metadata, "version", get_version)
        patch.setattr(record, "version", get_version)
        assert run_all() == 30
        assert "now 1.10.99" in caplog.text
    assert run_all() == 0
    assert not list(Path("results").glob("*.old-*"))


def test_finished_cell_is_checked_with_eight_fits():
    keys = {"replicates": 100, "measures": [{"measure": "cv_error", "folds": 2}]}
    run(S | {"prior": 0.05}, [OWN], **keys)
    Path("fits").unlink()
    run(S | {"prior": 0.05}, [OWN], **keys)
    assert len(Path("fits").read_text()) == 8
