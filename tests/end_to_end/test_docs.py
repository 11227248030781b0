"""The manual's examples are run, its links lead somewhere, and the shipped studies say what they claim."""

import re
import shlex
from pathlib import Path

import pytest

import excessrisk as er
from helpers import REFERENCE, ROOT, cli, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(yaml|python|sh)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page):
    for language, code in examples(page):
        if named := re.match(r"# (\w+\.(py|yaml))\n", code):
            Path(named[1]).write_text(code)
            assert language == "python" or cli("predict", named[1]).exit_code == 0
        elif language == "yaml":
            Path("example.yaml").write_text(code)
            assert cli("run", "example.yaml", "--no-report", "--jobs", 1).exit_code == 0
        elif language == "python":
            exec(code, {})
        else:
            for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
                if program == "make":
                    assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
                else:
                    assert cli(*arguments).exit_code == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_column_is_explained():
    results, page = run(estimators=["lda", "qda"], replicates=10), (ROOT / "docs/results.md").read_text()
    columns = {*results.summary, *results.verdicts, *results.efficiency}
    assert {name for name in columns if f"`{name.removesuffix('_se')}`" not in page} == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("intercept", "confirmed"),
        ("intercept_and_slope", "confirmed"),
        ("rare_perturbation", "refuted"),
        ("rare_class_with_costs", "confirmed"),
        ("curved_boundary", "confirmed"),
        ("label_noise", "confirmed"),
        ("three_class_qda", "confirmed"),
    ],
)
def test_shipped_verdicts(name, verdict):
    assert set(er.run(ROOT / f"configs/{name}.yaml", report=False, progress=False).verdicts.verdict) == {verdict}


def test_efrons_efficiencies_by_simulation():
    rows = er.run(ROOT / "configs/efron_efficiency.yaml", report=False, progress=False).efficiency.query("n == 8000")
    for row, case in zip(rows.itertuples(), REFERENCE["efficiency"], strict=True):
        assert abs(row.efficiency - case["efficiency"]) < 4 * row.efficiency_se
