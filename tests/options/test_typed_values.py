"""Values are read as they were meant, however they are typed."""

import numpy as np
import pytest

from excessrisk_sim.numerics.matrices import dense
from helpers_files import full, read, text


def first(**lines):
    return read(text(**lines)).cases[0].settings


@pytest.mark.parametrize("typed", ["1e5", "100_000", "1.0e5", "100000.0", "'100000'", "+100000"])
def test_whole_numbers_are_what_they_look_like(typed):
    assert first(replicates=typed).replicates == 100_000


def test_other_numbers_are_what_they_look_like():
    assert first(estimators="[{method: logistic, ridge: 1e-3}]").estimators[0].ridge == 0.001
    assert first(population=full("{mean: [-.5, −1/4]}")).population.class0.mean == (-0.5, -0.25)
    assert first(sample_sizes="[050, 100]").sizes == [50, 100]
    assert first(sample_sizes="[50,200,1000]").sizes == [50, 200, 1000]
    assert first(sample_sizes="{from: 50, to: 5000, count: 3}").sizes == [50, 500, 5000]
    assert first(seed=str(2**80 + 1)).seed == 2**80 + 1


def test_a_single_value_is_a_list_of_one():
    found = first(sample_sizes="200", estimators="lda", population=full("{mean: 0}", "{mean: 1.5}"))
    assert (found.sizes, found.estimators[0].name, found.population.class1.mean) == ([200], "lda", (1.5,))


@pytest.mark.parametrize("typed", ["no", "2027-01-02", "2027-13-45", "1.50", "null", "007", "👩\u200d🔬"])
def test_names_and_titles_stay_text(typed):
    found = read(text(title=typed, estimators=f"[{{method: lda, name: {typed}}}]"))
    assert found.title == found.cases[0].settings.estimators[0].name == typed


def test_keywords_ignore_case():
    assert first(estimators="[LDA, Naive_Bayes]", sampling="Balanced") == first(
        estimators="[lda, naive_bayes]", sampling="balanced"
    )


def test_saved_on_windows_equals_clean():
    clean = text(title="Données à l'étude")
    assert read(b"\xef\xbb\xbf" + clean.replace("\n", "\r\n").encode()) == read(clean)
    assert read("---\n" + clean.replace(": ", ":\u00a0") + "---\n") == read(clean)


def test_a_merge_can_be_overridden():
    found = first(population="{class0: &a {mean: [0, 0], cov: 2}, class1: {<<: *a, mean: [1, 0]}}").population
    assert (found.class1.mean, found.class1.cov) == ((1, 0), 2)


@pytest.mark.parametrize(
    ("form", "matrix"),
    [
        (2.0, [[2, 0, 0], [0, 2, 0], [0, 0, 2]]),
        ([1, 2, 3], [[1, 0, 0], [0, 2, 0], [0, 0, 3]]),
        ({"ar1": -0.5}, [[1, -0.5, 0.25], [-0.5, 1, -0.5], [0.25, -0.5, 1]]),
        ({"equicorrelated": 0.3}, [[1, 0.3, 0.3], [0.3, 1, 0.3], [0.3, 0.3, 1]]),
    ],
)
def test_matrix_forms(form, matrix):
    np.testing.assert_allclose(dense(form, 3), matrix)
