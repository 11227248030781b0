"""Everything that one case of a study says, validated, and the JSON Schema of a study file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from excessrisk_sim.estimators.base import Estimator, Learner, Method
from excessrisk_sim.estimators.family import Family, family_of
from excessrisk_sim.estimators.fixed import SeveralFixedOptions
from excessrisk_sim.estimators.table import ESTIMATORS
from excessrisk_sim.measures.base import MeasureOptions, ReadsRows
from excessrisk_sim.measures.excess_risk import HALF_DIFFERENCE_PREFIX, REPLICATE_RISK
from excessrisk_sim.measures.own_numbers import OWN, TAKEN_NAMES
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.measures.table import MEASURES, AnyMeasure
from excessrisk_sim.measures.undefined import CAUSE_PREFIX
from excessrisk_sim.options.fields import Nullable, Real, Record, Whole, at, choice, listed, optional
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.populations.base import Population, PopulationOptions
from excessrisk_sim.populations.problem import weights_of
from excessrisk_sim.populations.table import AnyPopulation
from excessrisk_sim.populations.training import Training
from excessrisk_sim.sampling.designs import DESIGNS, Design, DrawsLabelledRows
from excessrisk_sim.study import schema
from excessrisk_sim.study.keys import (
    MAX_N,
    WEIGHT_SCHEMA,
    MethodOfFamily,
    Size,
    SizeRange,
    SizesPerFeature,
    read_sizes,
    read_training,
    read_weight,
)
from excessrisk_sim.theory.declared import ERROR

MAX_REPLICATES = 10**9
SMALLEST_COST = 1e-300  # of missing all of class 1; less would underflow
MAX_ROW_ENTRIES = 2 * 10**8
FEWEST_POINTS = 16
MAX_POINTS = 2**22
MAX_POINT_ENTRIES = 2**27  # points × dimension
MAX_MATRIX_DIM = 5000  # for an estimator that forms p × p matrices
RESERVED_PREFIXES = ("control_", ERROR, OWN, CAUSE_PREFIX, HALF_DIFFERENCE_PREFIX, REPLICATE_RISK)  # of stored columns

if TYPE_CHECKING:
    Sampling = str
else:
    Sampling = Annotated[Literal[*DESIGNS], choice(*DESIGNS)]


def _listed_or_none(value: Any) -> Any:
    return [] if optional(value) is None else listed(value)


class Settings(Record):
    other_keys = ("title", "grid", "cases")
    homes: ClassVar = {
        key: f"it belongs in population; did you mean 'population.{key}'?"
        for key in ("dim", "separation", "df", "prior", "class0", "class1", "classes")
    } | {"label_noise": "it belongs in training; did you mean 'training.label_noise'?"}

    seed: Annotated[Whole, Field(ge=0)] = 0
    population: AnyPopulation
    training: Annotated[Training | None, BeforeValidator(read_training)] = None
    """How the law of the training samples differs from the population, on which the rules are judged"""
    sample_sizes: Annotated[tuple[Size, ...], Field(min_length=1), BeforeValidator(read_sizes)] = ()
    """Total training sizes: a list, {from, to, count} evenly spaced in log n, or {per_feature: [...]}"""
    replicates: Annotated[Annotated[Whole, Field(ge=1, le=MAX_REPLICATES)] | None, Nullable] = None
    """Per cell: 10,000 by default. With `precision` it is the cap: 10,000,000 by default"""
    precision: Annotated[Annotated[Real, Field(gt=0, lt=1)] | None, Nullable] = None
    """Relative standard error to reach in scaled_excess, or without a posterior in mean_risk"""
    weight: Annotated[Any, BeforeValidator(read_weight), WithJsonSchema(WEIGHT_SCHEMA)] = 1.0
    """Cost of missing class 1; a false alarm costs 1. With three or more classes, a list of the cost of missing each"""
    sampling: Sampling = "mixture"
    estimators: Annotated[tuple[MethodOfFamily, ...], Field(min_length=1), BeforeValidator(listed)]
    measures: Annotated[tuple[AnyMeasure, ...], BeforeValidator(_listed_or_none)] = ()
    """What to report of each fit besides its risk"""
    points: Annotated[Annotated[Whole, Field(ge=FEWEST_POINTS, le=MAX_POINTS)] | None, Nullable] = None
    """Integration points for each replicate, where a value is not exact: about 32√n and at least 1,024 by default"""
    timeout: Annotated[Annotated[Real, Field(gt=0)] | None, Nullable] = None
    """Seconds that one call of your own or a library's code may take; by default it follows the slowest call so far"""

    @property
    def stored_measures(self) -> list[MeasureOptions]:
        """The risk is always reported, and follows from the excess."""
        return [each for each in self.measures if not each.measure == each.name == Risk.key]

    @property
    def family(self) -> Family:
        return family_of(self.population)

    @property
    def weights(self) -> tuple[float, ...]:
        """The cost of misclassifying each class."""
        return weights_of(self.weight, self.population.class_count)

    @property
    def training_laws(self) -> PopulationOptions:
        return self.training.laws(self.population) if self.training else self.population

    @property
    def design(self) -> type[Design]:
        return self.family.designs[self.sampling]

    def design_on(self, population: Population) -> Design:
        """With the training law. `population` is what the key of that name built."""
        return self.design(self.training.build(self.population, population) if self.training else population)

    def populations(self) -> dict[str, PopulationOptions]:
        """By their keys: the population, and the training law if that is another."""
        laws = self.training_laws
        return {"population": self.population} | ({} if laws is self.population else {"training": laws})

    def load_populations(self, folder: Path, shared: dict[Any, Any]) -> None:
        for key, population in self.populations().items():
            at([key], lambda each: each.load(folder, shared), population)

    @property
    def sizes(self) -> list[int]:
        return sorted(set(self.sample_sizes))

    @property
    def cap(self) -> int:
        return self.replicates or (10_000_000 if self.precision else 10_000)

    def draws_rows(self, method: Method) -> bool:
        reads = ESTIMATORS[method.method].reads
        if issubclass(self.design, DrawsLabelledRows):
            return True
        if any(issubclass(MEASURES[each.measure], ReadsRows) for each in self.measures):
            return True
        return reads == "rows" or (reads != "nothing" and not self.training_laws.has_drawn_moments)

    def resolved(self) -> dict[str, Any]:
        """These settings as a study of their own, with every default written out."""
        unused = {"sampling"} if self.population.decides_sizes else None
        return {**self.model_dump(by_alias=True, exclude=unused), "sample_sizes": self.sizes, "replicates": self.cap}

    def check_sizes(self, method: Method, smallest: int, largest: int) -> None:
        dim = self.population.dim
        if self.population.is_finite:  # other populations can be slow to build, and give any n
            self.design_on(self.population.build()).check_size(largest)
        if self.draws_rows(method) and largest * dim > MAX_ROW_ENTRIES:
            raise Refusal(too_many_rows(largest, dim) + f", as for {method.name}", "sample_sizes")
        try:
            if dim > MAX_MATRIX_DIM and _forms_matrices(self.family.estimator(method, dim), method):
                raise Refusal(
                    f"{method.name} forms p × p matrices, so the dimension may be at most {MAX_MATRIX_DIM:,} "
                    f"(found {dim:,}); naive_bayes, sklearn and python have no such limit"
                )
            method.check(self.population, smallest)
            if self.measures and smallest > 1:  # cross-validation fits it to fewer rows
                method.check(self.population, smallest - max(each.rows_left_out(smallest) for each in self.measures))
        except Refusal as refusal:
            raise Refusal(str(refusal), "estimators", self.estimators.index(method), *refusal.path) from None

    @model_validator(mode="after")
    def _measures_are_distinct(self) -> Self:
        names = set()
        for index, each in enumerate(self.measures):
            if each.name in names:
                raise Refusal(f"the name '{each.name}' is used twice; give each measure its own", "measures", index)
            if each in self.stored_measures and (each.name in TAKEN_NAMES or each.name.startswith(RESERVED_PREFIXES)):
                raise Refusal(f"the name '{each.name}' is that of another column", "measures", index, "name")
            names.add(each.name)
        holds_points = not self.population.decides_sizes  # otherwise they are drawn a part at a time
        if self.points and holds_points and self.points * self.population.dim > MAX_POINT_ENTRIES:
            raise Refusal(f"times the dimension is above the limit of {MAX_POINT_ENTRIES:,}", "points")
        return self

    @model_validator(mode="after")
    def _suit_the_population(self) -> Self:
        if self.population.decides_sizes and "sampling" in self.model_fields_set:
            raise Refusal("does not apply, because this population decides the class sizes; leave it out", "sampling")
        for index, method in enumerate(self.estimators):
            if method.method not in self.family.estimators:
                cause = "moves the one score that tells two classes apart, so it needs exactly two"
                raise Refusal(f"{method.method} {cause}", "estimators", index)
        for index, each in enumerate(self.measures):
            if each.measure not in self.family.measures:
                raise Refusal(self.family.lacks(each.measure), "measures", index)
            if MEASURES[each.measure].needs_posterior and not self.population.has_posterior:
                cause = "needs the true class probabilities, but the population has no posterior"
                raise Refusal(f"{each.measure} {cause}", "measures", index)
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if np.multiply(self.weights, self.population.priors).min() < SMALLEST_COST:
            raise Refusal(f"times the prior must be at least {SMALLEST_COST:g}", "weight")
        names = set()
        for index, method in enumerate(self.estimators):
            if method.name in names:
                message = f"the name '{method.name}' is used twice; give each estimator its own name"
                raise Refusal(message, "estimators", index, "name")
            names.add(method.name)
            self.check_sizes(method, min(self.sample_sizes, default=MAX_N), max(self.sample_sizes, default=1))
        return self


def _forms_matrices(kind: type[Estimator[Any]], method: Method) -> bool:
    if issubclass(kind, Learner):
        return kind.forms_matrices
    return getattr(method, "quadratic", None) is not None


def too_many_rows(n: int, dim: int) -> str:
    return f"n × dimension = {n * dim:,} is above the limit of {MAX_ROW_ENTRIES:,} where rows must be drawn"


def json_schema() -> dict[str, Any]:
    settings = Settings.model_json_schema()
    settings["required"].append("sample_sizes")  # only `plan` and `predict` do without them
    del settings["properties"]["sample_sizes"]["default"]
    settings["properties"]["estimators"]["items"]["oneOf"].append(SeveralFixedOptions.model_json_schema())
    return schema.of_study(settings, [SizeRange.model_json_schema(), SizesPerFeature.model_json_schema()])
