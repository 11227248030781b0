"""A population that is known only through the user's functions.

Its features are not scaled, and are centred only where that is exact, so that a drawn 0 or 1 reaches a fit as that.
"""

import copy
import hashlib
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np

from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import DecidesSizes, HasPoints, HasPosterior, LabelledRows, Population
from excessrisk_sim.populations.label_noise import Labelled
from excessrisk_sim.populations.points import Points
from excessrisk_sim.populations.priors import Priors
from excessrisk_sim.populations.python import returned
from excessrisk_sim.user_code.functions import UserFunction, retry_on_fault

# Test rows are asked for so many at a time.
NUMBERS_AT_ONCE = 2**22
MOST_AT_ONCE = 2**12
FEWEST_AT_ONCE = 64
MOST_DRAWN_PER_ROW = 10**6  # in the search for rows of a rare class


@dataclass(frozen=True, eq=False)
class Drawn(Population, DecidesSizes, HasPoints):
    """`priors` are estimates, and NaN until the study has been prepared."""

    target: UserFunction
    # How the samples differ in training from what `target` draws.
    imposed_priors: Priors | None
    flips: tuple[float, ...]  # the probability of a wrong label in each class; empty if there is no noise
    _: KW_ONLY
    plain_params: str  # the params that are plain data, as text
    setup: UserFunction | None = None
    parameters: dict[str, Any] = field(default_factory=dict)  # what `setup` returned for one replicate

    has_even_points = False

    @property
    def stated_priors(self) -> None:
        return None

    @property
    def sampling_fingerprint(self) -> str:
        parts = [self.target.identity(), self.setup and self.setup.identity(), self.stream_key]
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    @property
    def stream_key(self) -> str:
        return repr([self.plain_params, self.dim, self.class_count, self.imposed_priors, self.flips])

    @property
    def has_random_parameters(self) -> bool:
        return self.setup is not None

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        if self.setup is None:
            return self
        seed = _seed_from(rng)
        result = self.setup.call(seed, [], {"rng": np.random.default_rng(seed)})
        return replace(self, parameters=returned.validate_parameters(result, self.setup))

    @property
    def user_functions(self) -> list[UserFunction]:
        return [self.target, self.setup] if self.setup else [self.target]

    def drawing(self) -> AbstractContextManager[None]:
        return self.target.ready()

    def with_priors(self, priors: Priors) -> Drawn:
        return replace(self, priors=priors, imposed_priors=priors)

    def with_label_noise(self, flips: Floats) -> Drawn:
        is_prepared = not math.isnan(self.prior)
        priors = Labelled.of(self.priors, flips).priors if is_prepared else self.priors
        return replace(self, priors=priors, flips=tuple(flips.tolist()))

    def sample(self, rng: np.random.Generator, n: int) -> LabelledRows:
        if self.imposed_priors is None:
            x, y = self._called(rng, n)
        else:
            x, y = self._with_sizes(rng, rng.multinomial(n, self.imposed_priors), self._called)
        if self.flips:
            is_wrong = rng.random(n) < np.array(self.flips)[y]
            y = np.where(is_wrong, (y + rng.integers(1, self.class_count, n)) % self.class_count, y)
        return LabelledRows(x, y)

    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        for replicate, counts in zip(rows, sizes, strict=True):
            replicate[:] = self._with_sizes(rng, counts, self.sample).x.T

    def typical_rows(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.permutation(retry_on_fault(lambda: self.draw_parameters(rng).sample(rng, count)).x)

    def points_at_once(self, wanted: int) -> int:
        return min(wanted, max(FEWEST_AT_ONCE, power_of_two(NUMBERS_AT_ONCE / self.dim, MOST_AT_ONCE)))

    def points(self, rng: np.random.Generator, count: int) -> Points:
        return Points.of_labels(*self.sample(rng, count), self.class_count)

    def _called(self, rng: np.random.Generator, n: int) -> LabelledRows:
        """The function gets a generator of its own, which can spawn others and be reseeded without harm."""
        seed = _seed_from(rng)
        result = self.target.call(seed, [n], copy.deepcopy(self.parameters) | {"rng": np.random.default_rng(seed)})
        x, y = returned.labelled_rows(result, n, self.dim, self.class_count, self.target)
        x -= self.coordinates.centre
        return LabelledRows(x, y)

    def _with_sizes(
        self, rng: np.random.Generator, sizes: Ints, source: Callable[[np.random.Generator, int], LabelledRows]
    ) -> LabelledRows:
        """Rows are drawn until each class has enough. They are picked at random, since a draw may come in order."""
        kept: list[list[Floats]] = [[] for _ in sizes]
        lacking = sizes.copy()
        count = FEWEST_AT_ONCE
        drawn = 0
        while lacking.any():
            if drawn > MOST_DRAWN_PER_ROW * (1 + (sizes - lacking)[lacking > 0].min()):
                raise self.target.fault(f"draws the label {lacking.argmax()} too rarely to give it another prior")
            count = self.points_at_once(2 * count)
            x, y = source(rng, count)
            drawn += count
            for label, parts in enumerate(kept):
                picked = rng.permutation(np.flatnonzero(y == label))[: lacking[label]]
                parts.append(x[picked])
                lacking[label] -= len(picked)
        x = np.concatenate([part for parts in kept for part in parts])
        return LabelledRows(x, np.repeat(np.arange(len(sizes)), sizes))


@dataclass(frozen=True, eq=False)
class DrawnWithPosterior(Drawn, HasPosterior):
    posterior: UserFunction

    @property
    def user_functions(self) -> list[UserFunction]:
        return [*super().user_functions, self.posterior]

    def probabilities(self, x: Floats) -> Floats:
        """Of each label, in a row for each row of x."""
        result = self.posterior.call(0, [self.coordinates.points_to_user(x)], copy.deepcopy(self.parameters))
        return returned.probabilities(result, len(x), self.class_count, self.posterior)

    def points(self, rng: np.random.Generator, count: int) -> Points:
        """Each row counts towards every class by its probability, which is far less noisy than its label."""
        x, _ = self.sample(rng, count)
        probabilities = self.probabilities(x).T
        with np.errstate(divide="ignore", invalid="ignore"):
            log_odds = np.log(probabilities[1]) - np.log(probabilities[0])
        return Points(x, np.ascontiguousarray(probabilities) / count, log_odds)

    def linear_log_odds(self) -> None:
        return None


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
