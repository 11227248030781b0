"""The measure seam: a number for each fitted rule, and the value that the Bayes rule has."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate
from excessrisk_sim.options.fields import Record, Text


class MeasureOptions(Record):
    """An entry of the key `measures`. A measure with options has a subclass, whose `measure` is a Literal."""

    measure: str
    name: Text = ""
    """Label in tables, figures and columns; defaults to the measure"""

    def rows_left_out(self, n: int) -> int:
        """The most that it removes from a sample of size n before fitting it again."""
        return 0

    def describe(self) -> str:
        """Words on the options, to follow the measure's definition."""
        return ""


class Measure[Options: MeasureOptions](ABC):
    options_type: ClassVar[type[MeasureOptions]] = MeasureOptions
    key: ClassVar[str]  # the value of `measure`
    title: ClassVar[str]  # for axes and captions
    definition: ClassVar[str]  # a phrase for the methods paragraph
    better: ClassVar[str]  # "lower", "higher", or "nearer" to `best`
    needs_posterior: ClassVar[bool] = False
    best_is_a_bound: ClassVar[bool] = False  # no rule at all does better than the Bayes rule
    is_proportion: ClassVar[bool] = True  # so that people may give it as a percentage

    def __init__(self, options: Options, truth: Truth) -> None:
        self.options = options
        self.name: str = options.name
        self.truth = truth

    @abstractmethod
    def values(self, fitted: Fitted) -> Floats:
        """One for each replicate, and NaN where it is undefined. No digit may depend on the rest of the batch."""

    def find_undefined_cause(self, fitted: Fitted, index: int) -> UndefinedCause:
        """Return why the replicate at `index`, which is not a fallback rule, has no value."""
        return UndefinedCause.unknown

    @property
    @abstractmethod
    def best(self) -> Estimate:
        """The value for the Bayes rule, with the error of its integration."""

    @property
    def trivial(self) -> float:
        """The value without any data, for the rule that has only the prior and the costs; NaN if it has none."""
        return math.nan

    @property
    def shared_error(self) -> float:
        """The part of that error which every integrated value has too, and which more replicates do not lessen."""
        return 0.0


class ReadsRows(ABC):  # noqa: B024  (it only marks)
    """A measure that uses the training rows, which then have to be drawn for every estimator."""
