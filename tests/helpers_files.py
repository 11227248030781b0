"""Study files as text, and what the loader makes of them."""

from pathlib import Path

from excessrisk_sim.study.loading import load

CLEAN = {"sample_sizes": "[50, 100]", "population": "{dim: 2, separation: 2}", "estimators": "[lda]"}


def text(**lines):
    """The given keys come first, so the first of them is on line 1."""
    return "".join(f"{key}: {value}\n" for key, value in (lines | CLEAN | lines).items())


def read(content):
    Path("s.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load("s.yaml")


def full(class0="{mean: [0, 0]}", class1="{mean: [1, 1]}"):
    return f"{{class0: {class0}, class1: {class1}}}"
