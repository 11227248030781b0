"""Stored replicates of a user's function are reused only while it would still give them."""

import logging
import sys
from pathlib import Path

import pandas as pd
import pytest

import excessrisk as er
from excessrisk_sim.run import staleness
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.store import Store
from excessrisk_sim.run.worker_process import IDLE_WORKERS
from excessrisk_sim.study.loading import load
from helpers import S, study

COUNT = 100
MINE = study(S, [{"method": "python", "target": "project/rule.py:fit"}], 20, replicates=COUNT)


@pytest.fixture(autouse=True)
def folders(caplog):
    caplog.set_level(logging.INFO)
    Path("project").mkdir()
    Path("site-packages").mkdir()
    yield
    sys.modules.pop("cutoffs", None)


def write_rule(top, shift="SHIFT", where="x[0, 0] > 2.5"):
    """By default the shift reaches only a few replicates, and none of those that are fitted again."""
    lines = ["import os, sys, numpy as np", top, "def fit(x, y, *, weight, rng):", f"    shift = float({shift})"]
    Path("project/rule.py").write_text("\n".join([*lines, f"    return shift * ({where}), [1, 0]"]))


def excess(jobs=1):
    return er.run(MINE, jobs=jobs, report=False, progress=False).replicates().excess


def module(path):
    return lambda value, _: Path(path).write_text(f"SHIFT = {value}")


def text_file(value, _):
    Path("shift.txt").write_text(str(value))


def parquet_file(value, _):
    pd.DataFrame({"a": [value]}).to_parquet("shift.parquet")


def variable(value, monkeypatch):
    monkeypatch.setenv("RULE_SHIFT", str(value))


def library(value, _):
    Path("site-packages/cutoffs.py").write_text(f"SHIFT = {value}" + "\n" * value)


DEPENDENCIES = {
    "file at import": ("SHIFT = open('shift.txt').read()", "SHIFT", text_file),
    "file at every fit": ("", "np.loadtxt('shift.txt')", text_file),
    "file opened in C": ("import pyarrow.parquet as pq", "pq.read_table('shift.parquet')[0][0].as_py()", parquet_file),
    "parent module": ("sys.path.append('.'); from cutoffs import SHIFT", "SHIFT", module("cutoffs.py")),
    "library": ("sys.path.append('site-packages'); from cutoffs import SHIFT", "SHIFT", library),
    "variable": ("SHIFT = os.environ['RULE_SHIFT']", "SHIFT", variable),
}


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", DEPENDENCIES)
def test_a_changed_input_is_recomputed(kind, jobs, monkeypatch, caplog, request):
    if kind == "library":
        request.addfinalizer(IDLE_WORKERS.close_all)  # a process keeps the libraries that it has imported
    top, shift, set_to = DEPENDENCIES[kind]
    write_rule(top, shift)
    set_to(1, monkeypatch)
    first = excess(jobs)
    assert first[: staleness.REFITS].max() < 1e-12 < first.max()
    excess(jobs)
    assert f"reused {COUNT}" in caplog.text
    set_to(2, monkeypatch)
    assert excess(jobs).max() > first.max()
    assert "has changed" in caplog.text


def test_a_module_that_the_caller_imported_is_read_again(monkeypatch):
    Path("cutoffs.py").write_text("SHIFT = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    import cutoffs

    write_rule("from cutoffs import SHIFT")
    first = excess()
    Path("cutoffs.py").write_text("SHIFT = 2")
    assert excess().max() > first.max()
    assert sys.modules["cutoffs"] is cutoffs


def test_a_file_that_appears_is_noticed():
    write_rule("SHIFT = open('shift.txt').read() if os.path.exists('shift.txt') else 1")
    first = excess()
    Path("shift.txt").write_text("2")
    assert excess().max() > first.max()


def test_refits_catch_what_is_not_recorded(caplog):
    write_rule("SHIFT = os.path.getsize('shift.txt')", where="True")
    Path("shift.txt").write_text("a")
    first = excess()
    Path("shift.txt").write_text("ab")
    assert (excess() > first).all()
    assert "no longer gives the stored replicates" in caplog.text


def test_logs_and_caches_that_the_code_writes_change_nothing(caplog):
    cache = "if not os.path.exists('cache.npy'): np.save('cache.npy', 1)"
    write_rule(cache, "open('log', 'a').write('x') * np.load('cache.npy') * bool(open('log').read())")
    excess()
    excess()
    assert f"reused {COUNT}" in caplog.text


def test_a_function_that_is_not_repeatable_is_named(caplog):
    write_rule("", "np.random.default_rng().normal()", where="True")
    excess()
    assert "python: its replicates cannot be replayed or reused, because it is not repeatable" in caplog.text
    excess()
    assert "recomputing 1 cell, because it is not repeatable" in caplog.text


def test_a_fault_of_the_machine_deletes_nothing():
    write_rule("assert not os.path.exists('broken')", "1")
    first = excess()
    Path("broken").touch()
    with pytest.raises(er.RunError, match="intact"):
        excess()
    assert er.load("results/study").replicates().excess.equals(first)


def test_a_changed_file_is_found_without_running_the_code():
    write_rule("SHIFT = open('shift.txt').read(); open('ran', 'w').close()")
    Path("shift.txt").write_text("1")
    excess()
    Path("ran").unlink()
    [each] = experiments_of(load(MINE).cases[0].settings).values()
    store = Store(Path("results/study"))
    assert staleness.changed_input(store, each, each.key(20)) is None
    Path("shift.txt").write_text("2")
    assert staleness.changed_input(store, each, each.key(20)) == "file ../shift.txt"
    assert not Path("ran").exists()
