"""Whatever happens to the cache, a kernel gives its result."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import event

from excessrisk_sim.numerics.compiled import kernel

SCRIPT = """
import numpy as np
from excessrisk_sim.numerics.compiled import kernel

@kernel
def twice(x):
    return 2 * x[0]

print(twice(np.array([21])))
"""


@kernel
def twice(values):
    return 2 * values[0]


def twice_plus_one(values):
    return twice(values) + 1


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))


def compiles():
    """Calls the kernel as a new process would, and tells whether it was compiled."""
    with event.install_recorder("numba:compile") as compilations:
        assert kernel(twice_plus_one)(np.array([20])) == 41
    return bool(compilations.buffer)


def cached_files():
    return [path for path in Path("cache").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:],
    ],
    ids=["empty", "truncated", "zeros", "one bit"],
)
def test_a_damaged_file_is_compiled_again_once(damage):
    assert [compiles(), compiles()] == [True, False]
    [path] = cached_files()
    path.write_bytes(damage(path.read_bytes()))
    assert [compiles(), compiles()] == [True, False]


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("cache").write_text("a file in the folder's place")
    assert [compiles(), compiles()] == [True, True]


def test_each_type_of_argument_gets_its_own_code():
    function = kernel(twice_plus_one)
    assert [function(np.array([1])), function(np.array([0.25])), function((2, 3))] == [3, 1.5, 5]
    assert len(cached_files()) == 3


@pytest.mark.parametrize("setting", ["numba.__version__", "numba.config.CPU_NAME", "numba.config.CPU_FEATURES"])
def test_another_processor_or_numba_gets_its_own_code(setting, monkeypatch):
    assert compiles()
    with monkeypatch.context() as patch:
        patch.setattr(setting, "another")
        assert compiles()
    assert not compiles()


def start_script(**options):
    command = [sys.executable, "-B", "script.py"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


@pytest.mark.parametrize("room", [0, 1000])
def test_a_full_disk_leaves_nothing_behind(room):
    Path("script.py").write_text(SCRIPT)
    script = start_script(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert script.communicate()[0] == "42\n"
    assert not cached_files()


def test_processes_share_a_damaged_cache():
    Path("script.py").write_text(SCRIPT)
    start_script().communicate()
    [path] = cached_files()
    os.truncate(path, 100)
    scripts = [start_script() for _ in range(3)]
    assert [script.communicate()[0] for script in scripts] == ["42\n"] * 3
    assert cached_files() == [path]
    assert path.stat().st_size > 100
