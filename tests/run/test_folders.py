"""Nothing of the user's is lost: another study's folder, an older version's results, a file that they edited."""

import json
import logging
import shutil
from pathlib import Path

import pytest

import excessrisk as er
from excessrisk_analysis import derived
from excessrisk_sim.run import store
from excessrisk_sim.run.store import Store
from helpers import ROOT, S, cli, run, study, write

OTHER = {"dim": 2, "separation": 3}
FORMAT_1 = ROOT / "tests/data/format-1"


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def kept():
    return {str(path): path.read_bytes() for path in Path("results").rglob("*.kept-*")}


def run_file(path, population=S, out="results"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return cli("run", write(path, population, replicates=20), "--no-report", "--out", out)


def rewrite_record(folder, **changes):
    """Make a folder look like that of another version, which knew of no owner."""
    results = Store(Path(folder))
    record = results.read_record()
    results.write_record(record.model_copy(update={"versions": record.versions | changes}))
    Path(folder, ".owner.json").unlink()


@pytest.mark.parametrize(
    "titles",
    [("n < p", "n > p"), ("Study", None), ("a" * 80 + "1", "a" * 80 + "2"), ("?", "!"), ("𠀀" * 80, "𠀀" * 81)],
)
def test_titles_that_give_one_name_get_separate_folders(titles):
    def run_both():
        return [
            run(population, title=title, replicates=20) for population, title in zip([S, OTHER], titles, strict=True)
        ]

    first, second = run_both()
    assert first.folder != second.folder
    assert [er.prune(each.folder) for each in (first, second)] == [0, 0]
    assert [each.folder for each in run_both()] == [first.folder, second.folder]
    shutil.rmtree(first.folder)
    assert list(er.check(study(OTHER, title=titles[1], replicates=20)).stored) == [20]


def test_a_dicts_folder_is_found_by_its_record_alone():
    assert run(title="My study", replicates=20).folder == Path("results/my_study")
    Path("results/my_study/.owner.json").unlink()
    assert run(title="my study", replicates=20).folder != Path("results/my_study")
    assert run(title="My study", replicates=20).folder == Path("results/my_study")


@pytest.mark.parametrize("lost", [None, ".owner.json", "study.json"])
def test_a_second_file_is_refused_while_the_first_exists(lost, monkeypatch):
    run_file("a/s.yaml")
    if lost:
        Path("results/s", lost).unlink()
    before = contents("results")
    assert "a/s.yaml" in run_file("b/s.yaml", OTHER).stderr
    monkeypatch.chdir("b")
    assert run_file("s.yaml", OTHER, out="../results").exit_code == 2
    assert "will refuse" in cli("check", "s.yaml", "--out", "../results").stderr
    assert contents("../results") == before


def test_the_results_of_a_file_that_is_gone_are_out_of_prunes_reach():
    run_file("a/s.yaml")
    before = contents("results/s")
    shutil.rmtree("a")
    assert "s.old-1" in run_file("b/s.yaml", OTHER).stderr
    er.prune("results/s")
    assert contents("results/s.old-1") == before


def test_the_same_study_is_known_wherever_it_goes():
    run_file("one/s.yaml", out="one/results")
    Path("link").symlink_to("one")
    assert "simulated 0 " in run_file("link/s.yaml", out="one/results").stderr
    shutil.copytree("one", "copy")
    assert "simulated 0 " in run_file("copy/s.yaml", out="copy/results").stderr
    shutil.move("one/results", "elsewhere")
    assert "simulated 0 " in run_file("one/s.yaml", out="elsewhere").stderr
    shutil.move("one", "renamed")
    assert "simulated 0 " in run_file("renamed/s.yaml", out="elsewhere").stderr


def test_dicts_and_files_do_not_share_folders():
    run_file("s.yaml")
    with pytest.raises(er.InputError, match="another study"):
        run(title="s", replicates=20)
    run(title="t", replicates=20)
    assert "dict study" in run_file("t.yaml").stderr


def test_older_results_are_moved_aside_whole(caplog):
    for number in 1, 2:
        shutil.rmtree("results/format-1", ignore_errors=True)
        shutil.copytree(FORMAT_1, "results/format-1")
        Path("results/format-1/notes.txt").write_text(f"mine {number}")
        before = contents("results/format-1")
        with caplog.at_level(logging.WARNING):
            er.run(write("format-1.yaml", replicates=20), report=False, progress=False)
        assert f"results/format-1.old-{number}" in caplog.text
        assert contents(f"results/format-1.old-{number}") == before
    assert Path("results/format-1.old-1/notes.txt").read_text() == "mine 1"
    assert er.load("results/format-1.old-1").complete
    assert json.loads(Path("results/format-1/study.json").read_text())["format"] == 2


@pytest.mark.parametrize(("library", "moves"), [("numpy", True), ("code", True), ("python", False)])
def test_only_versions_that_can_change_a_replicate_move_a_folder(library, moves):
    run(replicates=20)
    rewrite_record("results/study", **{library: "0"})
    with Store(Path("results/study")).locked(), pytest.raises(er.RunError, match="another run"):
        run(replicates=20)
    assert not Path("results/study.old-1").exists()
    run(replicates=20)
    assert Path("results/study.old-1").exists() == moves


def test_a_users_folder_with_blocks_is_refused():
    Path("results/s/blocks").mkdir(parents=True)
    Path("results/s/summary.csv").write_text("mine")
    assert run_file("s.yaml").exit_code == 2
    assert contents("results") == {"s/summary.csv": b"mine"}


def test_a_folder_that_was_killed_before_its_record_resumes():
    with Store(Path("results/s")).locked():
        pass
    assert run_file("s.yaml").exit_code == 0


def test_edited_files_are_kept_and_unedited_ones_make_no_copies():
    path = write("s.yaml", {"dim": 3, "separation": 2, "df": 3}, replicates=20)
    cli("run", path)
    cli("report", "results/s")
    assert kept() == {}
    edits = {}
    for name in "s/tables/results.tex", "s/figures/scaled_excess.png", "s/report.html", "s/summary.csv", "index.html":
        file = Path("results", name)
        file.write_bytes(file.read_bytes() + b"edit")
        edits[str(file.with_stem(f"{file.stem}.kept-1"))] = file.read_bytes()
    assert "results.kept-1.tex" in cli("report", "results/s").stderr
    assert kept() == edits

    rewrite_record("results/s", numba="0")
    cli("run", path)
    index = Path("results/index.html").read_text()
    assert "./s/report.html" in index
    assert "earlier results, in s.old-1" in index

    before = kept()
    Path("results/s/tables/results.tex").write_text("edited, then withdrawn")
    run_file("s.yaml", OTHER)
    assert kept() == before | {"results/s/tables/results.kept-1.tex": b"edited, then withdrawn"}
    assert "./s/report.html" not in Path("results/index.html").read_text()


def test_files_without_digests_are_kept_unless_they_would_not_change():
    run(replicates=20)
    Path("results/study/.digests.json").unlink()
    Path("results/study/summary.csv").write_text("edited")
    run(replicates=20)
    assert kept() == {"results/study/summary.kept-1.csv": b"edited"}


def test_whatever_stands_in_the_way_of_a_derived_file_is_kept():
    Path("results/report.html").mkdir(parents=True)
    Path("results/tables").write_text("mine")
    derived.DerivedFiles(Path("results")).write({"report.html": b"page", "tables/a.md": b"table"})
    assert Path("results/report.kept-1.html").is_dir()
    assert Path("results/tables.kept-1").read_text() == "mine"


@pytest.mark.parametrize("writes", range(4))
def test_a_kill_between_any_two_writes_makes_no_copies(writes, monkeypatch):
    folder = Path("results")
    derived.DerivedFiles(folder).write({"a.csv": b"old", "b.csv": b"old"})
    allowed = [True] * writes

    def write_until_killed(path, data):
        if not allowed:
            raise KeyboardInterrupt
        allowed.pop()
        store.write(path, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(derived, "write", write_until_killed)
        derived.DerivedFiles(folder).write({"a.csv": b"new", "b.csv": b"new"})
    derived.DerivedFiles(folder).remove(["a.csv", "b.csv"])
    assert list(folder.glob("*.csv")) == []


def test_rows_and_exports_never_replace_results_or_the_study():
    run_file("s.csv")
    run_file("other.yaml")
    Path("link").symlink_to("results/other")
    before = contents(".")
    [block] = Path("results/other").rglob("*.parquet")
    replay = ["replay", "s.csv", "--estimator", "lda", "--n", 100, "--replicate", 0, "--rows"]
    for target in "results/s/summary.csv", "link/verdicts.csv", "results/other/blocks/../summary.csv", block, "s.csv":
        assert cli(*replay, target).exit_code == 2
        assert cli("export", "results/s", "--to", target).exit_code == 2
    assert contents(".") == before
    assert cli(*replay, "results/s/rows.csv").exit_code == 0
    assert cli("export", "results/s", "--to", "summary.csv").exit_code == 0
