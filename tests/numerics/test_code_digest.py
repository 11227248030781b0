"""The digest follows what code does, and not what it says. Each test edits a copy of the package."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from excessrisk_sim.numerics.code_digest import ROOT

COPY = Path("excessrisk_sim")
MODULE = '''"""A docstring."""
import logging

from excessrisk_sim.numerics.compiled import kernel
from excessrisk_sim.probe import FACTOR
from excessrisk_sim.rules.status import Status

from . import sibling

log = logging.getLogger("probe")
SEPARATED = int(Status.separated)


@kernel
def constants() -> int:
    """Another."""
    return SEPARATED * FACTOR + sibling.OFFSET  # a comment


def check(value: float) -> str:
    log.info("Checking %s", value)
    if value < 0:
        raise ValueError("negative")
    return f"{value} is in order"
'''


@pytest.fixture(autouse=True)
def package(in_scratch_folder):
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns("__pycache__"))
    (COPY / "probe").mkdir()
    (COPY / "probe/__init__.py").write_text("FACTOR = 10\n")
    (COPY / "probe/sibling.py").write_text("OFFSET = 1\n")
    (COPY / "probe/unused.py").write_text("OFFSET = 1\n")
    (COPY / "probe/main.py").write_text(MODULE)


def fresh_code_digest():
    """The function as a new process would import it from the copy."""
    path = (COPY / "numerics/code_digest.py").absolute()
    return runpy.run_path(str(path), run_name="excessrisk_sim.copied")["code_digest"]


def digest(*leave_out):
    return fresh_code_digest()(["excessrisk_sim.probe.main"], leave_out)


def edit(file, old, new):
    path = COPY / file
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("probe/main.py", "# a comment", "# another\n\n"),
        ("probe/main.py", "A docstring.", "Reworded."),
        ("probe/main.py", '    """Another."""\n', ""),
        ("probe/main.py", '"negative"', 'f"{value} is below zero"'),
        ("probe/main.py", "is in order", "will do"),
        ("probe/main.py", '    log.info("Checking %s", value)\n', ""),
        ("probe/main.py", "(value: float) -> str", "(value: int | float)"),
        ("probe/unused.py", "1", "2"),
    ],
)
def test_an_edit_without_effect_keeps_the_digest(file, old, new):
    before = digest()
    edit(file, old, new)
    assert digest() == before


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("probe/main.py", "value < 0", "value <= 0"),
        ("probe/main.py", "value < 0", "value < 0.0"),
        ("probe/main.py", "ValueError", "KeyError"),
        ("probe/main.py", "SEPARATED * FACTOR + sibling.OFFSET", "SEPARATED * (FACTOR + sibling.OFFSET)"),
        ("probe/main.py", '    return f"', '        return f"'),
        ("probe/__init__.py", "10", "11"),
        ("probe/sibling.py", "1", "2"),
        ("rules/status.py", "separated = 3", "separated = 30"),
        ("numerics/kernel_cache.py", "[:16]", "[:17]"),  # imported only through another module
    ],
)
def test_an_edit_with_an_effect_changes_the_digest(file, old, new):
    before = digest()
    edit(file, old, new)
    assert digest() != before


def test_folders_can_be_left_out():
    before = digest("rules")
    edit("rules/status.py", "separated = 3", "separated = 30")
    assert digest("rules") == before


def test_the_digest_is_of_the_code_that_was_imported():
    before = digest()
    imported_earlier = fresh_code_digest()
    edit("probe/sibling.py", "1", "2")
    assert imported_earlier(["excessrisk_sim.probe.main"]) == before


def test_a_cached_kernel_follows_a_constant_from_another_file():
    def result():
        script = "from excessrisk_sim.probe.main import constants; print(constants())"
        environment = os.environ | {"NUMBA_CACHE_DIR": "cache"}
        return int(subprocess.check_output([sys.executable, "-B", "-c", script], env=environment))

    assert result() == 31
    edit("rules/status.py", "separated = 3", "separated = 7")
    assert result() == 71
