"""The trial of the user's functions before any work, and the large draw that estimates the prior."""

import itertools
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.base import LabelledRows
from excessrisk_sim.populations.coordinates import exact_centre
from excessrisk_sim.populations.priors import Priors
from excessrisk_sim.populations.python.agreement import Agreement
from excessrisk_sim.populations.python.population import Drawn, DrawnWithPosterior
from excessrisk_sim.user_code.functions import retry_on_fault

NUMBERS_IN_REFERENCE = 2**26
MOST_ROWS = 2**19
FEWEST_ROWS = 2**12
TRIAL_ROWS = 256
ROWS_PER_SETUP = 256  # few, so that the reference draw averages over many values of the random parameters
NUMBERS_IN_TRIAL = 2**24  # a larger sample is not drawn just to be looked at
SEED = 1  # not that of the points which give the Bayes risk


class Reference(NamedTuple):
    priors: Priors  # the shares of the classes in the reference draw
    centre: Floats


def try_size(population: Drawn, n: int) -> None:
    """A function may go wrong at only some sizes, such as odd ones."""
    if n * population.dim <= NUMBERS_IN_TRIAL:
        rng = np.random.default_rng(SEED)
        retry_on_fault(lambda: population.draw_parameters(rng).sample(rng, n))


def checked(population: Drawn) -> Reference:
    """Of a population that is not yet centred. Raises `Fault` if the functions are not what they must be."""
    with population.drawing():
        seeds = itertools.count(SEED, 3)
        trial = retry_on_fault(lambda: _repeatable_draw(population, next(seeds)))
        quartiles = np.quantile(trial.x, [0.25, 0.5, 0.75], axis=0)
        # The probability of label 0 follows from the others.
        agreements = [Agreement(label, quartiles) for label in range(1, population.class_count)]
        rows = max(FEWEST_ROWS, power_of_two(NUMBERS_IN_REFERENCE / population.dim, MOST_ROWS))
        at_once = population.points_at_once(ROWS_PER_SETUP if population.setup else rows)
        counts = np.zeros(population.class_count, int)
        rng = np.random.default_rng(SEED + 1)
        for _ in range(rows // at_once):
            (x, y), probabilities = retry_on_fault(lambda: _draw_with_probabilities(population, rng, at_once))
            counts += np.bincount(y, minlength=population.class_count)
            if probabilities is not None:
                for agreement in agreements:
                    agreement.add(x, y, probabilities)
    if not counts.all():
        raise population.target.fault(f"never drew the label {counts.argmin()} in {rows:,} rows")
    if isinstance(population, DrawnWithPosterior):
        _require_agreement(population, agreements)
    return Reference(tuple((counts / rows).tolist()), exact_centre(trial.x))


def _draw_with_probabilities(
    population: Drawn, rng: np.random.Generator, row_count: int
) -> tuple[LabelledRows, Floats | None]:
    population = population.draw_parameters(rng)
    rows = population.sample(rng, row_count)
    return rows, population.probabilities(rows.x) if isinstance(population, DrawnWithPosterior) else None


def _repeatable_draw(population: Drawn, seed: int) -> LabelledRows:
    """Every estimator must meet the same samples, and every replicate another."""

    def draw_rows(source: Drawn, seed: int) -> LabelledRows:
        return source.sample(np.random.default_rng(seed), population.points_at_once(TRIAL_ROWS))

    advice = (
        "is not repeatable: two calls with the same `rng` differ. Draw from `rng`, not from a generator that is "
        "unseeded or kept between calls"
    )
    source = population.draw_parameters(np.random.default_rng(seed))
    first = draw_rows(source, seed)
    if not _are_same(first, draw_rows(source, seed)):
        raise population.target.fault(advice)
    if _are_same(first, draw_rows(source, seed + 2)):
        raise population.target.fault("returns the same rows whatever `rng` is. Draw from `rng`, and set no seed")
    if population.setup:
        repeated_source = population.draw_parameters(np.random.default_rng(seed))
        if not _are_same(first, draw_rows(repeated_source, seed)):
            raise population.setup.fault(advice)
    return first


def _are_same(first: LabelledRows, second: LabelledRows) -> bool:
    return np.array_equal(first.x, second.x) and np.array_equal(first.y, second.y)


def _require_agreement(population: DrawnWithPosterior, agreements: list[Agreement]) -> None:
    for agreement in agreements:
        finding = agreement.disagreement(len(agreements))
        if finding:
            raise population.posterior.fault(
                f"disagrees with the labels that {population.target.label} draws: {finding}. "
                "Column k must be P(Y = k given x), with the prior that the draws have"
            )
