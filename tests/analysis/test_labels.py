"""Every case has a short label of its own, with no JSON in it."""

import pytest

import excessrisk as er
from excessrisk_analysis.labels import case_labels
from excessrisk_sim.errors import InputError
from excessrisk_sim.study.loading import load
from helpers import CURVED, S, cli, study, write

MATRICES = [[[2, 0.5], [0.5, 1]], {"ar1": 0.5}]
NAMED = [{"name": "Near", "population.class1.mean": [1, 0]}, {"name": "Far", "population.class1.mean": [3, 0]}]


@pytest.mark.parametrize(
    ("population", "keys", "expected"),
    [
        (S, {}, [""]),
        (S, {"cases": [{"name": "Only"}]}, ["Only"]),
        (S, {"grid": {"population.dim": [2, 3]}}, ["dim = 2", "dim = 3"]),
        (S, {"grid": {"weight": [0.00001, 2]}}, ["weight = 0.00001", "weight = 2"]),
        (S, {"grid": {"sample_sizes": [20, 40]}}, ["sample_sizes = 20", "sample_sizes = 40"]),
        (S, {"grid": {"weight": [2, 2.0000001]}}, ["Case 0", "Case 1"]),
        (S, {"cases": [{}, {"population.df": 5}]}, ["Case 0", "Case 1"]),
        (S, {"cases": [{"name": "Base"}, {"weight": 2}]}, ["Base", "weight = 2"]),
        (CURVED, {"grid": {"population.class1.cov": MATRICES}}, ["Case 0", "Case 1"]),
        (CURVED, {"cases": NAMED}, ["Near", "Far"]),
        (
            CURVED,
            {"cases": NAMED, "grid": {"weight": [1, 2]}},
            ["Near, weight = 1", "Near, weight = 2", "Far, weight = 1", "Far, weight = 2"],
        ),
        (
            CURVED,
            {"cases": NAMED, "grid": {"population.class1.cov": MATRICES}},
            ["Near, case 0", "Near, case 1", "Far, case 2", "Far, case 3"],
        ),
    ],
)
def test_labels(population, keys, expected):
    labels = case_labels(load(study(population, **keys)).cases)
    assert [str(labels[number]) for number in sorted(labels)] == expected


@pytest.mark.parametrize("command", [["predict"], ["check"], ["plan", "--excess", 0.05], ["run", "--no-report"]])
def test_the_terminal_shows_names_and_no_json(command):
    grid = {"population.class1.cov": MATRICES}
    path = write("s.yaml", CURVED, "lda", 50, replicates=20, cases=NAMED, grid=grid)
    result = cli(command[0], path, *command[1:])
    assert result.exit_code == 0
    assert not any(mark in result.output for mark in ("[[", '{"', "[1.0,"))
    assert "Near" in result.stdout or command == ["check"]


def test_a_fault_in_a_later_case_names_it():
    cases = [{"name": "Plane"}, {"name": "Space", "population.class0.mean": [0, 0, 0], "population.class0.cov": 1}]
    with pytest.raises(InputError, match=r"has length 2.*, in the case 'Space'$"):
        er.check(study(CURVED, cases=cases))
