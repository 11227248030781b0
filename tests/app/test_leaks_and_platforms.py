"""Shared files reveal no pilot value or directory, and nothing depends on POSIX file semantics."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import filelock
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import excessrisk as er
from excessrisk_analysis import api
from excessrisk_analysis.report import page
from excessrisk_sim import paths
from excessrisk_sim.run import record
from helpers import S, cli, run, study, write
from helpers_pilots import pilot, pilot_frame
from helpers_populations import DRAWN, GAUSSIANS


def read_files(directory, pattern="*"):
    return {path: path.read_bytes() for path in Path(directory).rglob(pattern) if path.is_file()}


def test_error_message_does_not_store_pilot_values():
    frame = pilot_frame()
    given = study(pilot(frame, use="rows"), [make_pipeline(OneHotEncoder(), LogisticRegression())], 30, replicates=3)
    results = er.run(given, progress=False)
    assert "ValueError at _encoders.py" in results.failures[0]
    stored = b"".join(read_files(results.folder).values())
    values = [f"{value:.6f}"[:-2] for value in frame.x1]
    assert not any(value.encode() in stored for value in values)
    assert any(value in er.replay(given, "Pipeline", 30, 0).error for value in values)


def test_pages_and_tables_show_base_names():
    directory = Path("secret project").absolute()
    directory.mkdir()
    for name in "a.csv", "b.csv":
        pilot_frame().to_csv(directory / name, index=False)
    (directory / "rule.py").write_text("def fit(x, y, *, weight, rng, table):\n    open(table)")
    estimator = {"method": "python", "target": f"{directory}/rule.py:fit", "params": {"table": f"{directory}/absent"}}
    grid = {"population.file": [f"{directory}/a.csv", f"{directory}/b.csv"]}
    path = write(directory / "s.yaml", pilot("a.csv", use="gaussian"), ["lda", estimator], replicates=3, grid=grid)
    er.run(path, directory / "results", progress=False)
    er.plan(path, excess=0.1, page=directory / "results/plan.html", progress=False)
    for pattern in "*.html", "*.tex", "*.md", "*.csv":
        for name, data in read_files(directory / "results", pattern).items():
            assert b"secret" not in data, name
    assert b"a.csv" in (directory / "results/s/report.html").read_bytes()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("No such file: '/home/a b/x.csv'", "No such file: 'x.csv'"),
        ("cannot read C:\\Users\\a\\x.csv now", "cannot read x.csv now"),
        ("a ratio of 1/3 and x / y in a/b", "a ratio of 1/3 and x / y in a/b"),
    ],
)
def test_directories_are_removed_from_messages(message, expected):
    assert paths.remove_directories(message) == expected


def test_interrupted_report_keeps_the_previous_one(monkeypatch):
    directory = er.run(study(replicates=5), progress=False).folder
    before = read_files(directory)

    def interrupt(plot):
        raise KeyboardInterrupt

    monkeypatch.setattr(page, "_png_and_pdf", interrupt)
    assert cli("report", directory).exit_code == 130
    assert read_files(directory) == before


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs a directory that even root cannot write to")
def test_unwritable_page_is_refused_before_the_search(monkeypatch):
    monkeypatch.setattr(api.studied, "plans_of", None)
    with pytest.raises(er.InputError, match="cannot write"):
        er.plan(study(), excess=0.01, page="/proc/plan.html")


def test_check_reports_on_every_file():
    Path("bad.yaml").write_text("population: 3")
    result = cli("check", write("a.yaml"), "bad.yaml", write("c.yaml"))
    assert result.exit_code == 2
    assert "a.yaml is valid" in result.stdout
    assert "c.yaml is valid" in result.stdout
    assert "bad.yaml:1" in result.stderr


def test_predict_runs_a_population_but_no_estimator():
    Path("gaussians.py").write_text(f"{GAUSSIANS}\nopen('population ran', 'w').close()")
    Path("rule.py").write_text("open('estimator ran', 'w').close()\ndef fit(): pass")
    er.predict(study(DRAWN, [{"method": "python", "target": "rule.py:fit"}]))
    assert [path.name for path in Path().glob("* ran")] == ["population ran"]


def test_standard_library_behind_a_symbolic_link_is_not_user_code():
    Path("linked").symlink_to(sysconfig.get_path("stdlib"))
    program = (
        "import random, excessrisk_sim.user_code.origins as o; print(random.__file__, o.is_users_module('random'))"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path("linked").absolute()), *sys.path])}
    output = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True).stdout
    assert output.endswith("linked/random.py False\n")


def test_directory_is_renamed_only_while_its_lock_is_closed(monkeypatch):
    run(replicates=5)
    rename = Path.rename

    def rename_as_on_windows(source, target):
        with filelock.FileLock(source / ".lock", timeout=0):
            pass
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename_as_on_windows)
    monkeypatch.setattr(record, "own_code_digest", lambda: "another")
    run(replicates=5)
    assert er.load("results/study.old-1").complete


def test_study_and_results_may_be_on_different_drives(monkeypatch):
    def refuse(path, start):
        raise ValueError("path is on mount 'C:', start on mount 'D:'")

    monkeypatch.setattr(os.path, "relpath", refuse)
    assert er.run(write("s.yaml", S, replicates=5), report=False, progress=False).complete
