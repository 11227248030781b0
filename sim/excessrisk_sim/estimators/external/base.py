"""The loop that fits someone else's code to each replicate."""

import copy
import math
import traceback
from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from excessrisk_sim.estimators.base import Learner, Method, RunsForeignCode
from excessrisk_sim.estimators.external import probing
from excessrisk_sim.estimators.external.fit import Fit, Formula, stacked
from excessrisk_sim.estimators.external.isolated_box import Isolated
from excessrisk_sim.measures.excess_risk import NO_POSTERIOR
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import Nullable, Real, choice
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.words import value_in_words
from excessrisk_sim.paths import remove_directories
from excessrisk_sim.populations.base import Population, PopulationOptions
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.base import BlackBox, Coefficients
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.status import Status, statuses
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.sampling.sample import Dataset, Sample
from excessrisk_sim.sampling.streams import Purpose
from excessrisk_sim.theory.capabilities import Declaration, MayDeclareLimit
from excessrisk_sim.user_code.activity import Phase, track_call
from excessrisk_sim.user_code.isolation import isolated
from excessrisk_sim.user_code.params import Params, shown
from excessrisk_sim.user_code.snapshot import Snapshot, seed_global_generators

NOT_REPEATABLE = "not_repeatable"  # the name of a note
ROUNDING = 1e-8  # relative; another processor changes the last digits of a fit
PROBE_POINTS = 64

Fitter = Callable[[Floats, Ints, np.random.Generator], Fit]
Limit = Annotated[Literal["bayes"], choice("bayes")]


class ExternalOptions(Method):
    params: Params = Field(default_factory=dict)
    limit: Annotated[Limit | None, Nullable] = None
    """`bayes` declares that the fits tend to the Bayes rule, so that the floor is 0. The run tests this"""
    constant: Annotated[Annotated[Real, Field(ge=0)] | None, Nullable] = None
    """Your own C = lim n·E[excess], to be checked. It implies `limit: bayes`"""

    @property
    def declaration(self) -> Declaration | None:
        if self.constant is not None:
            return Declaration(self.constant)
        return Declaration(math.nan) if self.limit else None

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        if self.declaration and not population.has_posterior:
            raise Refusal(f"cannot be checked: {NO_POSTERIOR}", "limit" if self.constant is None else "constant")

    def choices(self) -> list[str]:
        choices = [value_in_words(shown(self.params))] if self.params else []
        if self.declaration:
            choices.append("the Bayes rule declared as its limit")
        if self.constant is not None:
            choices.append(f"the declared constant {self.constant:g}")
        return choices


class External[Options: ExternalOptions](Learner[Options], RunsForeignCode, MayDeclareLimit):
    reads = "rows"
    forms_matrices = False
    fits_type: ClassVar[type[Fits]] = Fits

    def __init__(self, options: Options, problem: Problem[Population], design: Design) -> None:
        super().__init__(options, problem, design)
        self.params = Snapshot(options.params)
        self.redacts_errors = problem.population.has_confidential_rows
        self.tests_repeatability = True

    @property
    def declaration(self) -> Declaration | None:
        return self.options.declaration

    @property
    def log_costs(self) -> float | Floats:
        """What a rule adds to its own log odds: a number for each of its scores."""
        return math.log(self.problem.weight)

    @property
    def runs_user_code(self) -> bool:
        """Whether the fits can depend on more than `identity` knows of."""
        return self.params.holds_user_code

    def identity(self) -> Any:
        """A declared limit adds stored columns. The constant changes none, so another can be tried at no cost."""
        return [self.code_identity(), self.params.digest, self.declaration is not None]

    @abstractmethod
    def code_identity(self) -> Any:
        """All that determines the fits besides `params`, as plain JSON."""

    @abstractmethod
    def setting(self) -> AbstractContextManager[Any]:
        """What its code needs around it, both to fit and to predict."""

    @abstractmethod
    def fitter(self, notes: dict[str, Any]) -> AbstractContextManager[Fitter]:
        """A function that fits one replicate. What is added to `notes` is stored with the replicates."""

    def describe(self, failure: BaseException) -> str:
        """Format an exception for storage. Its message is withheld where it could quote a confidential row."""
        if self.redacts_errors:
            frame = traceback.extract_tb(failure.__traceback__)[-1]
            location = f"{Path(frame.filename).name}:{frame.lineno} in {frame.name}"
            return f"{type(failure).__name__} at {location}; `replay` shows its message, which may quote the pilot"
        text = "; ".join([str(failure), *getattr(failure, "__notes__", [])])
        return f"{type(failure).__name__}: {remove_directories(' '.join(text.split()))}"

    def seeded(self, rng: np.random.Generator) -> int:
        """A seed for the replicate's copies. Whatever is left unseeded uses the global generators, so seed those."""
        seed = _seed_from(rng)
        seed_global_generators(seed)
        return seed

    def probed(self, box: BlackBox, offset: float) -> Fit:
        """With coefficients, if its scores have them and it predicts 1 where they are above −`offset`."""
        score = probing.recognised(box, offset, self._probe_points)
        if score is None:
            return Fit(None, black_box=box)
        box.coefficients = Coefficients.probed
        own = Formula.of(self.problem.population.coordinates.to_user(score))
        return Fit(own.plus(offset), own_score=own, black_box=box)

    @cached_property
    def _probe_points(self) -> Floats:
        return self.problem.population.typical_rows(np.random.default_rng(0), PROBE_POINTS)

    def fit(self, sample: Sample) -> Fits:
        fits: dict[int, Fit] = {}
        errors: dict[int, str] = {}
        notes: dict[str, Any] = {}
        tests_repeating = self.tests_repeatability and self.runs_user_code and sample.first == 0 and len(sample) > 1
        _ = self._probe_points  # now, since a population's own code must not run within the estimator's
        with isolated(), self.setting(), self.fitter(notes) as fit_one:
            for index, given in compress(enumerate(sample.datasets()), ~sample.one_class):
                spare = copy.deepcopy(given) if tests_repeating else None
                try:
                    with track_call(Phase.fit, sample.first + index):
                        fits[index] = fit_one(*given)
                except (Exception, SystemExit) as failure:
                    errors[index] = self.describe(failure)
                    continue
                if spare is not None:
                    with track_call(Phase.fit, sample.first + index):
                        notes[NOT_REPEATABLE] = not self._repeats(fit_one, spare)
                    tests_repeating = False
        return self._batch(sample, fits, errors, notes)

    def _batch(self, sample: Sample, fits: dict[int, Fit], errors: dict[int, str], notes: dict[str, Any]) -> Fits:
        status = statuses(len(sample))
        status[list(errors)] = Status.failed
        rules = {}
        own_scores = {}
        black_boxes: dict[int, BlackBox] = {}
        numbers: dict[str, Floats] = {}
        for index, fit in fits.items():
            status[index] = fit.status
            if fit.rule is not None:
                rules[index] = fit.rule
                own_scores[index] = fit.own_score or fit.rule.plus(-self.log_costs)
            if fit.black_box is not None:
                seed = _seed_from(sample.streams.open(Purpose.predictions, sample.first + index))
                black_boxes[index] = Isolated(fit.black_box, self.setting, self.describe, seed, sample.first + index)
            for name, number in fit.numbers.items():
                numbers.setdefault(name, np.full(len(sample), np.nan))[index] = number
        per_rule = np.size(self.log_costs)
        return self.fits_type(
            rules=sample.coordinates.from_user(stacked(rules, len(sample), per_rule, self.dim)),
            status=status,
            error=next(iter(errors.values()), ""),
            notes=notes,
            own_scores=sample.coordinates.from_user(stacked(own_scores, len(sample), per_rule, self.dim)),
            black_boxes=black_boxes,
            numbers=numbers,
            scores_per_rule=per_rule,
        )

    def _repeats(self, fit_one: Fitter, given: Dataset) -> bool:
        """Whether two fits to one sample give one rule."""
        try:
            first, second = (self._signature(fit_one(*copy.deepcopy(given))) for _ in range(2))
        except Exception, SystemExit:
            return False
        return first.shape == second.shape and bool(np.abs(first - second).max() <= ROUNDING * np.abs(first).max())

    def _signature(self, fit: Fit) -> Floats:
        if fit.rule is not None:
            return np.concatenate([np.ravel(part) for part in fit.rule if part is not None])
        assert fit.black_box is not None
        return np.arctan(fit.black_box.scores(self._probe_points))  # which is finite where a score is not


def _seed_from(rng: np.random.Generator) -> int:
    return int(rng.random() * 2**32)
