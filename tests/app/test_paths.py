"""Any path gives a result or one message."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import excessrisk as er
from helpers import COMMAND, cli, write

REPLAY = ["--estimator", "lda", "--n", 100, "--replicate", 0]
BAD = ["x" * 300, "x" * 300 + "/a.csv", "x" * 300 + ".csv", "x/" * 2500 + "a.csv", "a\0.csv", "\ud800.csv"]
BAD += ["file/a.csv", "loop/a.csv"]
AWKWARD = ["file", "folder.csv", "loop", "", "\udcff.csv", "x" * 251 + ".csv", "run:1/x.csv"]


@pytest.fixture(autouse=True)
def finished_run():
    er.run(write("s.yaml", replicates=5), report=False, progress=False)
    Path("file").touch()
    Path("folder.csv").mkdir()
    Path("loop").symlink_to("loop")


def commands(path):
    return [
        ["export", "results/s", "--to", path],
        ["replay", "s.yaml", *REPLAY, "--rows", path],
        ["run", "s.yaml", "--no-report", "--out", path],
        ["run", path],
        ["report", path],
        ["prune", path],
        ["export", path, "--to", "all.csv"],
        ["check", path],
        ["predict", path],
        ["plan", path, "--excess", 0.1],
        ["replay", path, *REPLAY],
        ["init", path],
    ]


@pytest.mark.parametrize("path", BAD, ids=range(len(BAD)))
def test_an_impossible_path_is_bad_input(path):
    for command in commands(path):
        result = cli(*command)
        assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1), command[0]
    for function in er.run, er.load, er.write_report, er.plots, er.prune, er.predict, er.check:
        with pytest.raises(er.InputError):
            function(path)
    with pytest.raises(er.InputError):
        er.check("s.yaml", path)
    with suppress(er.InputError):
        assert er.replay("s.yaml", "lda", 100, 0, out=path).status == "ok"


@pytest.mark.parametrize("path", AWKWARD, ids=range(len(AWKWARD)))
def test_an_awkward_path_gives_a_result_or_a_message(path):
    for command in [["check", "s.yaml", "--out", path], ["replay", "s.yaml", *REPLAY, "--out", path], *commands(path)]:
        assert cli(*command).exit_code in (0, 2)


@pytest.mark.parametrize("path", ["run:1/x.parquet", "x" * 247 + ".parquet"], ids=["colon", "longest"])
def test_any_name_that_the_system_allows_can_be_exported_to(path):
    assert er.export("results/s", path) == 5
    assert Path(path).read_bytes().startswith(b"PAR1")


@pytest.mark.parametrize("name", ["index.html.yaml", "\udcff.yaml"], ids=range(2))
def test_a_stem_that_cannot_name_a_folder_is_refused(name):
    assert cli("run", write(name, replicates=5)).exit_code == 2


@pytest.mark.parametrize("name", ["..yaml", "...yaml"])
def test_file_name_of_dots_writes_inside_output_directory(name):
    assert cli("run", write(name, replicates=5), "--no-report").exit_code == 0
    assert er.load(Path("results", name)).complete


def test_output_that_cannot_be_written_is_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed_pipe, Path("file").open("rb") as read_only:
        results = [
            subprocess.run([*COMMAND, "schema"], stdout=output, stderr=subprocess.PIPE, text=True)
            for output in (closed_pipe, read_only)
        ]
    assert [(each.returncode, len(each.stderr.splitlines())) for each in results] == [(1, 0), (1, 1)]
