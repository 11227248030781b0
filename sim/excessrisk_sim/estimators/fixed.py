"""A score that is given, and ignores the sample."""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from excessrisk_sim.estimators.base import Estimator, Method
from excessrisk_sim.numerics.matrices import dense
from excessrisk_sim.options.fields import Nullable, Real, found, listed
from excessrisk_sim.options.matrices import Matrix, check_size
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.vectors import OptionalVector, check_length, entries, vector_in_words
from excessrisk_sim.options.words import matrix_in_words
from excessrisk_sim.populations.base import PopulationOptions
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import statuses
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.capabilities import HasKnownLaw, HasLimit, RuleLaw

PARTS = ("intercept", "linear", "quadratic")

OptionalMatrix = Annotated[Matrix | None, Nullable]


class FixedOptions(Method):
    title = "a fixed score"

    method: Literal["fixed"]
    intercept: Real = 0.0
    linear: OptionalVector = None
    quadratic: OptionalMatrix = None

    @classmethod
    def of(cls, score: Scores) -> FixedOptions | SeveralFixedOptions:
        """For one score, or one for each of three or more classes, in the user's coordinates."""
        if len(score) == 1:
            return cls._of_one(score)
        parts = [cls._of_one(score[[label]]) for label in range(len(score))]
        lists: dict[str, Any] = {key: tuple(getattr(part, key) for part in parts) for key in PARTS}
        return SeveralFixedOptions.model_construct(method="fixed", **lists)

    @classmethod
    def _of_one(cls, score: Scores) -> FixedOptions:
        quadratic = score.curvature[0].tolist() if score.is_curved()[0] else None
        intercept, *linear = score.affine[0].tolist()
        return cls.model_construct(method="fixed", intercept=intercept, linear=tuple(linear), quadratic=quadratic)

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        because = f"the dimension is {population.dim}"
        check_length(self.linear, population.dim, "linear", because)
        check_size(self.quadratic, population.dim, "quadratic", because)

    def choices(self) -> list[str]:
        choices = [f"intercept {self.intercept:g}"]
        if self.linear:
            choices.append(f"slopes {vector_in_words(self.linear)}")
        if self.quadratic:
            choices.append(f"quadratic part {matrix_in_words(self.quadratic)}")
        return choices

    def scores(self, dim: int) -> Scores:
        """In the user's coordinates."""
        quadratic = None if self.quadratic is None else dense(self.quadratic, dim)
        return Scores.of(self.intercept, entries(self.linear or 0.0, dim), quadratic)


def _one_for_each_class(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        raise Refusal(f"must be a list with one part for each class, as there are more than two ({found(value)})")
    return listed(value)


_ForEachClass = BeforeValidator(_one_for_each_class)
_AT_LEAST_THREE = Field(json_schema_extra={"minItems": 3})  # for an editor; `check` knows the number


class SeveralFixedOptions(Method):
    """With three or more classes, each key is a list with one part for each class. The highest score wins."""

    title = "a fixed score for each class"

    method: Literal["fixed"]
    intercept: Annotated[Annotated[tuple[Real, ...], _ForEachClass, _AT_LEAST_THREE] | None, Nullable] = None
    linear: Annotated[Annotated[tuple[OptionalVector, ...], _ForEachClass, _AT_LEAST_THREE] | None, Nullable] = None
    quadratic: Annotated[Annotated[tuple[OptionalMatrix, ...], _ForEachClass, _AT_LEAST_THREE] | None, Nullable] = None

    @property
    def _lists(self) -> dict[str, tuple[Any, ...]]:
        """Those that are given, by their keys."""
        return {key: getattr(self, key) for key in PARTS if getattr(self, key) is not None}

    def _classes(self) -> list[FixedOptions]:
        """The score of each class; none if no key is given."""
        return [
            FixedOptions.model_construct(method="fixed", **dict(zip(self._lists, parts, strict=True)))
            for parts in zip(*self._lists.values(), strict=True)
        ]

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        for key, parts in self._lists.items():
            if len(parts) != population.class_count:
                because = f"it needs one part for each of the {population.class_count} classes"
                raise Refusal(f"has length {len(parts)}, but {because}", key)
        for label, score in enumerate(self._classes()):
            try:
                score.check(population, smallest_n)
            except Refusal as refusal:
                raise Refusal(str(refusal), *refusal.path, label) from None

    def choices(self) -> list[str]:
        return [f"{', '.join(score.choices())} for class {label}" for label, score in enumerate(self._classes())]

    def scores(self, dim: int, class_count: int) -> Scores:
        """In the user's coordinates."""
        classes = self._classes() or [FixedOptions(method="fixed")] * class_count
        return Scores.joined([score.scores(dim) for score in classes])


class Fixed(Estimator[Any], HasLimit, HasKnownLaw):
    options_type: ClassVar[type[Method]] = FixedOptions
    reads = "nothing"

    def fit(self, sample: Sample) -> Fits:
        copies = self.limit[np.zeros(len(sample), int)]
        return Fits(copies, statuses(len(sample)))

    @cached_property
    def limit(self) -> Scores:
        return self.problem.population.coordinates.from_user(self._as_given())

    def _as_given(self) -> Scores:
        options: FixedOptions = self.options
        return options.scores(self.dim)

    def law(self, n: int) -> RuleLaw:
        return RuleLaw(self.limit, np.ones(1))
