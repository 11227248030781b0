"""The estimator seam: what every estimator gives. `theory/capabilities.py` has what it may give besides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import Record, Text, choice
from excessrisk_sim.options.words import listing
from excessrisk_sim.populations.base import Population, PopulationOptions
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.sampling.sample import Reads, Sample

PriorOption = Annotated[Literal["estimated", "known"], choice("estimated", "known")]


@dataclass(frozen=True)
class Surroundings:
    """What an estimator's options may refer to, or must suit, in the study that is being loaded."""

    folder: Path  # of the study file
    weights: tuple[float, ...]  # the cost of misclassifying each class
    priors: tuple[float, ...]  # of the population; NaN where they are not yet estimated
    dim: int
    shared: dict[Any, Any] = field(default_factory=dict)  # among the cases, so that a file is read only once


class Method(Record):
    """An entry of the key `estimators`. Each estimator has a subclass, whose fields are its options."""

    title: ClassVar[str]  # names the method in a sentence
    fallback: ClassVar[str] = ""  # a sentence on the rule that stands in where it has no fit

    method: str
    name: Text = ""
    """Label in tables and figures; defaults to the method"""

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        """Raise `Refusal` if the options do not suit the population or the sample sizes."""

    def load(self, surroundings: Surroundings) -> None:
        """Find and check whatever the options name, such as a file, without running any of the user's code."""

    def prepare(self, surroundings: Surroundings) -> None:
        """The checks that import or run other people's code, which only a command that fits may do."""

    def choices(self) -> list[str]:
        """The options, as phrases that can follow "with"."""
        return []

    def describe(self) -> str:
        """For the methods paragraph."""
        choices = self.choices()
        return f"{self.title}, with {listing(choices)}" if choices else self.title

    def options(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude={"name"})


class Estimator[Options: Method](ABC):
    options_type: ClassVar[type[Method]]
    reads: ClassVar[Reads]  # no more than this is drawn

    def __init__(self, options: Options, problem: Problem[Population], design: Design) -> None:
        self.options = options
        self.problem = problem  # on which the rules are judged
        self.design = design  # from which the samples come

    @abstractmethod
    def fit(self, sample: Sample) -> Fits:
        """A rule for every replicate. No digit of it may depend on the rest of the batch."""

    def validate_first_fits(self, fits: Fits) -> None:  # noqa: B027
        """Raise `InputError` if the first fits of a cell show that the options are wrong."""

    def identity(self) -> Any:
        """All that determines the fits, beyond the problem, the design and this package. It must be plain JSON."""
        return self.options.options()

    @property
    def dim(self) -> int:
        return self.design.population.dim


class Learner[Options: Method](Estimator[Options]):
    """An estimator that uses its sample. Whatever it returns for a draw that lacks a class is overruled."""

    forms_matrices: ClassVar[bool] = True  # p × p ones, which limits the dimension

    @property
    def smallest_class(self) -> int:
        """With fewer rows in a class, the rule is a constant."""
        return 1

    @property
    def may_separate(self) -> bool:
        """Whether its coefficients grow without bound as a sample approaches separation."""
        return False

    @property
    def min_asymptotic_size(self) -> float:
        """The n from which any penalty is a small perturbation of the fit, as the expansion assumes."""
        return 0.0

    def guesses_one(self, ones: Ints, n: int) -> NDArray[np.bool_]:
        """That constant prediction, for these sizes of class 1."""
        return ones > 0


class RunsForeignCode(ABC):
    """An estimator whose code is not ours. It holds the GIL and may crash, so it runs in worker processes."""

    @abstractmethod
    def libraries(self) -> list[str]:
        """The import names of those that its fits use, which a cluster's workers must have in our version."""


def sample_log_odds(ones: Ints, n: int) -> Floats:
    """log(n₁/n₀), with an absent class counted as one row."""
    return np.log(np.maximum(ones, 1) / np.maximum(n - ones, 1))
