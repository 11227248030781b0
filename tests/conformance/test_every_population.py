"""What every population must do, and what works on one that gives nothing else."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.populations.base import (
    LABELS,
    DecidesSizes,
    HasDensities,
    HasPosterior,
    Population,
    PopulationOptions,
)
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.designs import DESIGNS, Balanced
from excessrisk_sim.sampling.sampler import sampler_for
from excessrisk_sim.study.loading import ready_to_draw
from excessrisk_sim.theory.asymptotics import Asymptotics
from excessrisk_sim.theory.capabilities import HasLimit
from helpers import EVERY_LEARNER, EVERY_POPULATION, S, concrete_subclasses, experiment, rows_of, study
from helpers_populations import GIVEN_WITH_POSTERIOR


@dataclass(frozen=True, eq=False)
class Squares(Population):
    """Uniform on two squares that overlap. It gives only what the base class asks."""

    def draw(self, rng, sizes, rows):
        for replicate, (zeros, _) in zip(rows, sizes, strict=True):
            replicate[:] = rng.uniform(-1.5, 0.5, replicate.shape)
            replicate[:, zeros:] += 1

    def with_label_noise(self, flips):
        raise NotImplementedError


SQUARES = Squares((0.6, 0.4), Coordinates(np.array([3.0, -1.0]), np.array([2.0, 0.5])), b"squares")
FORMS = {name: ready_to_draw(study(keys)).cases[0].settings.population for name, keys in EVERY_POPULATION.items()}
BUILT = {name: form.build() for name, form in FORMS.items()}
POPULATIONS = BUILT | {"squares": SQUARES}
WITH_DENSITIES = [name for name, population in POPULATIONS.items() if isinstance(population, HasDensities)]


def test_every_population_is_in_the_table_and_is_covered():
    assert {type(form) for form in FORMS.values()} == concrete_subclasses(PopulationOptions)
    assert {type(population) for population in BUILT.values()} == concrete_subclasses(Population)


@pytest.mark.parametrize("name", FORMS)
def test_the_options_tell_the_truth_about_what_they_build(name):
    form = FORMS[name]
    population = form.build()
    assert (population.dim, population.prior) == (form.dim, form.prior)
    assert population.fingerprint("") == BUILT[name].fingerprint("")
    assert form.has_drawn_moments != sampler_for(Balanced(population), 0, 10).draws_rows("classes")
    assert form.has_posterior == isinstance(population, HasPosterior)
    assert form.decides_sizes == isinstance(population, DecidesSizes)
    assert form.describe().endswith(".")


def test_fingerprints_tell_laws_and_contexts_apart():
    fingerprints = {population.fingerprint(context) for population in POPULATIONS.values() for context in "ab"}
    assert len(fingerprints) == 2 * len(POPULATIONS)


@pytest.mark.parametrize("name", POPULATIONS)
def test_draws_fill_the_rows_and_fewer_are_a_prefix_of_more(name):
    population = POPULATIONS[name]
    for label in LABELS:
        assert sum(population.component_shares(label)) == pytest.approx(1)

    def drawn(count):
        components = population.component_count
        rows = np.full((count, population.dim, 3 * components), np.nan)
        population.draw(np.random.Generator(np.random.SFC64(1)), np.full((count, components), 3), rows)
        return rows

    assert np.isfinite(drawn(5)).all()
    assert (len(np.unique(drawn(5))) == drawn(5).size) == (name not in ("binary", "pilot's rows", "pilot's model"))
    np.testing.assert_array_equal(drawn(2), drawn(5)[:2])


@pytest.mark.parametrize("name", WITH_DENSITIES)
def test_the_densities_are_those_of_the_draws(name):
    """Against the share of each class's rows that fall in a box, by the midpoint rule."""
    population = POPULATIONS[name]
    [sample] = sampler_for(Balanced(population), 0, 100_000).draw(0, 1, "rows")
    classes = np.split(rows_of(sample)[0], 2, axis=1)
    step = 0.01
    midpoints = np.arange(step / 2, 2, step)
    grid = np.stack(np.meshgrid(midpoints, midpoints), axis=-1).reshape(-1, 2)
    probabilities = np.exp(population.log_densities(grid)).sum(axis=1) * step**2
    for label in LABELS:
        inside = ((classes[label] > 0) & (classes[label] < 2)).all(axis=0)
        assert probabilities[label] == pytest.approx(inside.mean(), abs=4 * stats.sem(inside))


@pytest.mark.parametrize("design", DESIGNS.values())
def test_a_bare_population_gives_rows_and_their_moments(design):
    sampler = sampler_for(design(SQUARES), 0, 50)
    [rows] = sampler.draw(0, 10, "rows")
    [moments] = sampler.draw(0, 10, "classes")
    for index, replicate in enumerate(rows_of(rows)):
        for label, x in enumerate(np.split(replicate, [rows.counts[index, 0]], axis=1)):
            factor = moments.factors[index, label]
            assert np.abs(x - (label - 0.5)).max() <= 1
            np.testing.assert_allclose(moments.means[index, label], x.mean(axis=1))
            np.testing.assert_allclose(factor @ factor.T, np.cov(x) * (x.shape[1] - 1))


def on_squares(options):
    loaded = experiment(S, options).estimator
    return type(loaded)(loaded.options, Problem(SQUARES, (1.0, 1.0)), Balanced(SQUARES))


@pytest.mark.parametrize("options", EVERY_LEARNER, ids=lambda options: options["method"])
def test_every_learner_fits_a_bare_population(options):
    estimator = on_squares(options)
    [sample] = sampler_for(estimator.design, 0, 200).draw(0, 4, estimator.reads)
    fits = estimator.fit(sample)
    assert (fits.status == Status.ok).all()
    centres = np.array([[-0.5, -0.5], [0.5, 0.5]])
    assert ((fits.rules(centres) > 0) == [False, True]).all()


@pytest.mark.parametrize("options", EVERY_LEARNER, ids=lambda options: options["method"])
def test_the_theory_declines_a_bare_population_with_a_reason(options):
    estimator = on_squares(options)
    theory = Asymptotics(estimator, estimator.design, TwoClassTruth(estimator.problem))
    expected = "The theory needs classes" if isinstance(estimator, HasLimit) else "limit rule of this estimator"
    assert "no posterior" in theory.prediction.reason
    assert expected in experiment(GIVEN_WITH_POSTERIOR, options).theory.prediction.reason
    assert np.isnan([theory.prediction.floor, theory.prediction.constant]).all()
    assert theory.control_means(50) == {}
    with pytest.raises(NoTheory, match=expected if isinstance(estimator, HasLimit) else "no expansion"):
        theory.limit_law()
