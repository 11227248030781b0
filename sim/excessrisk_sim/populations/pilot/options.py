"""The keys of `model: pilot`."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    model_serializer,
    model_validator,
)
from scipy import special

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.options.fields import Nullable, Text, choice, listed, text
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.paths import get_display_name
from excessrisk_sim.populations.base import LABELS, Population, PopulationOptions, StudyFiles
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.elliptical_options import FullPopulation
from excessrisk_sim.populations.pilot.contents import Contents
from excessrisk_sim.populations.pilot.data import GaussianFit, Pilot, Summary
from excessrisk_sim.populations.pilot.logistic import PilotLogistic
from excessrisk_sim.populations.pilot.logistic_fit import LogisticFit
from excessrisk_sim.populations.pilot.rows import PilotRows
from excessrisk_sim.populations.pilot.separation import Distance
from excessrisk_sim.populations.priors import Prior
from excessrisk_sim.rules.scores import Scores

SUMMARY = "summary"  # the key under which a record keeps it
FRAME = "DataFrame"  # with a digest, all that a record says of one
SHORT_DIGEST = 8
FACTOR_DIGITS = 6  # in a key; further digits may depend on the machine
CLASSES = ("class0", "class1")
LOGISTIC_IS_TRUE = "The model of the pilot takes logistic regression to be true, which favours it over other methods."


def _file(value: Any) -> str:
    if _frame_in(value) is not None:
        return FRAME
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(name, str) or not name.strip() or "\0" in name:
        raise Refusal("must be the name of a CSV or .xlsx file, or in a dict study a pandas DataFrame")
    return name


def _frame_in(value: Any) -> Any:
    """The loader turns a dict study's DataFrame into lists, which remember it."""
    original = getattr(value, "original", None)
    return original if hasattr(original, "iloc") and hasattr(original, "columns") else None


def _read_positive(value: Any) -> str | tuple[str, ...] | None:
    if not isinstance(value, list | tuple):
        return None if value is None else text(value)
    if not value:
        raise Refusal("must list at least one label")
    return tuple(map(text, value))


Texts = Annotated[tuple[Text, ...], BeforeValidator(listed)]
Features = Annotated[tuple[Text, ...], Field(min_length=1), BeforeValidator(listed)]


class PilotPopulation(PopulationOptions):
    homes: ClassVar = PopulationOptions.homes | {"dim": "the dimension is the number of features; leave it out"}

    model: Literal["pilot"]
    file: Annotated[str, BeforeValidator(_file)]
    """A CSV or .xlsx file with a header, relative to the study"""
    sheet: Text | None = None
    """The name of a workbook's sheet: by default, the first"""
    label: Text
    """The column that holds the two classes"""
    positive: Annotated[Text | tuple[Text, ...] | None, BeforeValidator(_read_positive)] = None
    """The label of class 1, or a list of them. It may be left out for 0/1, true/false and yes/no"""
    features: Annotated[Features | None, Nullable] = None
    """The predictors: by default, all columns but the label, identifiers, dates and free text"""
    exclude: Texts = ()
    """Columns to leave out"""
    categorical: Texts = ()
    """Numeric columns whose values are levels"""
    missing: Annotated[Texts | None, Nullable] = None
    """Further values that mean missing, such as [-99, 999]. [] says that such values are measurements"""
    given_prior: Annotated[Prior | None, Nullable] = Field(None, alias="prior")
    """P(Y = 1): by default, the share of class 1 in the pilot"""
    use: Annotated[Literal["logistic", "gaussian", "rows"], choice("logistic", "gaussian", "rows")] = "logistic"
    """logistic: the pilot's predictors with outcomes from a fitted model. gaussian: fitted classes. rows: subsets"""

    _summary: Summary = PrivateAttr()
    _pilot: Pilot | None = PrivateAttr(None)  # a results folder's record has only the summary

    @model_serializer(mode="wrap")
    def _with_summary(self, handler: SerializerFunctionWrapHandler) -> Any:
        return handler(self) | {"prior": self.prior, SUMMARY: self._summary.model_dump()}

    @model_validator(mode="wrap")
    @classmethod
    def _with_data(cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        """A study's file is read here, since other keys are checked against its dimension and its size."""
        if not isinstance(data, dict):
            return handler(data)
        options = handler({key: value for key, value in data.items() if key != SUMMARY})
        if not isinstance(info.context, StudyFiles):
            options._summary = Summary.model_validate(data.get(SUMMARY))
            return options
        frame = _frame_in(data["file"])
        pilot = options._read(info.context, frame)
        options._pilot = pilot
        options._summary = pilot.summary
        if options.is_gaussian:
            options._summary = pilot.summary.model_copy(update={"gaussian": pilot.gaussian})
        if options.is_discrete:
            options._summary = pilot.summary.model_copy(update={"logistic": pilot.logistic})
            options._refuse_separable()
        if frame is None:
            return options
        return options.model_copy(update={"file": f"{FRAME} {pilot.summary.digest[:SHORT_DIGEST]}"})

    def _read(self, files: StudyFiles, frame: Any = None) -> Pilot:
        """Once for all cases."""
        # These import pandas, which other studies need not wait for.
        from excessrisk_sim.populations.pilot import columns, sheet

        source = (sheet.Sheet, self.file, id(frame), self.sheet, self.label)
        selection = columns.Selection(*(getattr(self, key) for key in columns.Selection._fields))
        try:
            if source not in files.shared and frame is not None:
                files.shared[source] = sheet.convert_frame(frame)
            if source not in files.shared:
                files.shared[source] = sheet.read_sheet(files.folder / self.file, self.label, self.sheet)
            if (source, selection) not in files.shared:
                files.shared[source, selection] = columns.create_pilot(files.shared[source], selection)
        except Refusal as fault:
            raise Refusal(f"{self.file}: {fault}", *fault.path) from None
        pilot: Pilot = files.shared[source, selection]
        return pilot

    def _refuse_separable(self) -> None:
        if self.contents.is_separable and self.features is None:
            raise Refusal(
                f"{self.file}: the pilot is separable: its predictors together determine the outcome, so a column may "
                "be a record of it, or the rows are too few; use `exclude`, or list the predictors under `features`",
                "file",
            )

    def load(self, folder: Path, shared: dict[Any, Any]) -> None:
        """A record is enough to draw Gaussian classes again, but rows need the file as it was."""
        if self.is_gaussian or self._pilot is not None:
            return
        if self.file == f"{FRAME} {self._summary.digest[:SHORT_DIGEST]}":
            raise Refusal("the pilot was a DataFrame, whose rows a results folder does not keep", "file")
        pilot = self._read(StudyFiles(folder, shared))
        if pilot.summary.digest != self._summary.digest:
            raise Refusal(f"{self.file} has changed since these results were computed", "file")
        self._pilot = pilot

    @property
    def feature_names(self) -> list[str]:
        return self._summary.features

    @property
    def dim(self) -> int:
        return len(self.feature_names)

    @property
    def counts(self) -> tuple[int, int]:
        """The pilot's rows of class 0 and of class 1."""
        return self._summary.counts

    @property
    def prior(self) -> float:
        return self.given_prior or self._prevalence

    @property
    def _prevalence(self) -> float:
        return self.counts[1] / sum(self.counts)

    @property
    def is_gaussian(self) -> bool:
        return self.use == "gaussian"

    @property
    def has_drawn_moments(self) -> bool:
        return self.is_gaussian

    @property
    def has_posterior(self) -> bool:
        return not self.is_finite

    @property
    def is_finite(self) -> bool:
        return self.use == "rows"

    @property
    def is_discrete(self) -> bool:
        return self.use == "logistic"

    @property
    def contents(self) -> Contents:
        return self._summary.contents

    @property
    def _logistic(self) -> LogisticFit:
        assert self._summary.logistic is not None, "only for use: logistic"
        return self._summary.logistic

    @property
    def _gaussian(self) -> GaussianFit:
        assert self._summary.gaussian is not None, "only for use: gaussian"
        return self._summary.gaussian

    @property
    def strength(self) -> float:
        """The parameter over which the pilot's uncertainty is taken.

        For Gaussian classes it is their Mahalanobis distance, and for the logistic model the factor on its slopes.
        """
        return self._gaussian.separation if self.is_gaussian else self._logistic.factor

    @property
    def best_auc(self) -> float:
        return float(special.ndtr(self.strength / math.sqrt(2))) if self.is_gaussian else self._logistic.auc

    def compute_strength_interval(self, level: float = 0.9) -> tuple[float, float]:
        """Return a confidence interval with equal tails."""
        if self.is_gaussian:
            return Distance(self._gaussian.plug_in, self.counts, self.dim).interval(level)
        return self._logistic.compute_factor_interval(level)

    def with_strength(self, strength: float) -> Self:
        if self.is_gaussian:
            return self._copy_with(self.use, gaussian=self._gaussian.model_copy(update={"separation": float(strength)}))
        assert self._pilot is not None
        return self._copy_with(self.use, logistic=self._logistic.with_factor(strength, self._pilot.x, self._prevalence))

    def as_rows(self) -> Self:
        return self._copy_with("rows", gaussian=None, logistic=None)

    def _copy_with(self, use: str, **fits: GaussianFit | LogisticFit | None) -> Self:
        other = self.model_copy(update={"use": use})
        other._summary = self._summary.model_copy(update=fits)
        return other

    def build(self, coordinates: Coordinates | None = None) -> Population:
        if not self.is_gaussian:
            return self._build_from_rows()
        cov = np.array(self._gaussian.cov)
        means = self._gaussian.class_means()
        components = [Component(label, 1.0, means[label], cov, math.inf) for label in LABELS]
        return Elliptical.of(components, self.priors, coordinates)

    def _build_from_rows(self) -> Population:
        coordinates = Coordinates(np.zeros(self.dim), np.ones(self.dim))
        x: Floats = np.empty((0, self.dim))
        if self._pilot is not None:
            coordinates = self._pilot.coordinates
            x = self._pilot.standard_x
        content = self._summary.digest.encode()
        if self.is_finite:
            return PilotRows(
                self.priors, coordinates, content, x, self.counts, judged_prior=self.prior, sampled_prior=self.prior
            )
        fit = self._logistic
        score = coordinates.from_user(Scores.of(fit.intercept, fit.factor * np.array(fit.slopes)))
        content += f"logistic {fit.factor:.{FACTOR_DIGITS}g}".encode()
        return PilotLogistic(self.priors, coordinates, content, score, self._prevalence, x)

    def changeable_keys(self) -> list[str]:
        return list(CLASSES)

    def changed(self, keys: dict[str, Any]) -> PopulationOptions:
        if not self.is_gaussian:
            raise Refusal("a class can be replaced only with `use: gaussian`, not among the pilot's own rows", *keys)
        means = self._gaussian.class_means().tolist()
        laws = {key: {"mean": mean, "cov": self._gaussian.cov} for key, mean in zip(CLASSES, means, strict=True)}
        return FullPopulation.model_validate({"dim": self.dim, "prior": self.prior, **laws, **keys})

    def describe_data(self) -> str:
        parameters = "1 predictor parameter" if self.dim == 1 else f"{self.dim:,} predictor parameters"
        return (
            f"The pilot ({get_display_name(self.file)}) had {sum(self.counts):,} rows, of which {self.counts[1]:,} "
            f"were events, and {parameters}. {self.contents.describe()}"
        ).rstrip()

    def describe_model(self) -> str:
        conditional = "Results and their errors are conditional on this pilot."
        if self.is_finite:
            return f"Its own rows were the population. {conditional}"
        correction = f"corrected for the pilot's optimism so that the best possible AUC was {self.best_auc:.3f}"
        if self.is_gaussian:
            return (
                "The predictors were taken to be Gaussian in each outcome group, with the pilot's pooled covariance, "
                f"and the difference between the groups was {correction}. {conditional}"
            )
        return (
            "Predictors were drawn from the pilot's rows with replacement, and outcomes from Firth's logistic "
            f"regression on the pilot, {correction} (its slopes were multiplied by {self.strength:.3f}). "
            f"{LOGISTIC_IS_TRUE} {conditional}"
        )

    def describe(self) -> str:
        return f"{self.describe_data()} {self.describe_model()}"
