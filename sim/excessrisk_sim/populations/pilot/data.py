"""A pilot's rows as numbers, and the summary of them that a results folder may keep."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.words import list_first
from excessrisk_sim.populations.coordinates import Coordinates, exact_centre
from excessrisk_sim.populations.pilot.contents import Contents
from excessrisk_sim.populations.pilot.logistic_fit import LogisticFit, fit_logistic
from excessrisk_sim.populations.pilot.separation import SPARE_ROWS, Distance

NULL_EIGENVALUE = 1e-10  # of a correlation matrix; it allows for a sum that was rounded when it was saved
NEGLIGIBLE_LOADING = 1e-3  # of a feature in a linear relation, relative to the largest


class GaussianFit(BaseModel, frozen=True):
    means: list[list[float]]  # of each class in the pilot
    cov: list[list[float]]  # pooled
    plug_in: float  # the Mahalanobis distance between those means
    separation: float  # that between the classes which stand for them

    def class_means(self) -> Floats:
        """Moved towards their midpoint until they are `separation` apart."""
        means = np.array(self.means)
        half_gap = (means[1] - means[0]) / 2 * (self.separation / self.plug_in)
        midpoint = means.mean(axis=0)
        return np.array([midpoint - half_gap, midpoint + half_gap])


class Summary(BaseModel, frozen=True):
    """No row or cell of the pilot may be added to this, since results are passed around."""

    features: list[str]
    counts: tuple[int, int]
    digest: str
    contents: Contents = Contents()
    gaussian: GaussianFit | None = None
    logistic: LogisticFit | None = None


@dataclass(frozen=True, eq=False)
class Pilot:
    features: list[str]
    x: Floats  # (N, p), with class 0 first
    counts: tuple[int, int]
    contents: Contents

    @classmethod
    def of(cls, features: list[str], x: Floats, y: Ints, contents: Contents) -> Pilot:
        """The rows are sorted, so that their order in the file changes no result."""
        order = np.lexsort([*x.T, y])
        ones = int(y.sum())
        return cls(features, np.ascontiguousarray(x[order]) + 0.0, (len(y) - ones, ones), contents)  # −0 becomes 0

    @cached_property
    def summary(self) -> Summary:
        digest = hashlib.sha256(repr(self.counts).encode() + self.x.tobytes()).hexdigest()
        return Summary(features=self.features, counts=self.counts, digest=digest, contents=self.contents)

    @property
    def classes(self) -> list[Floats]:
        return np.split(self.x, self.counts[:1])

    @cached_property
    def pooled_cov(self) -> Floats:
        residuals = np.concatenate([rows - rows.mean(axis=0) for rows in self.classes])
        return np.asarray(residuals.T @ residuals / (len(self.x) - 2))

    @property
    def pooled_sds(self) -> Floats:
        return np.sqrt(self.pooled_cov.diagonal())

    @property
    def pooled_correlation(self) -> Floats:
        return self.pooled_cov / np.outer(self.pooled_sds, self.pooled_sds)

    @cached_property
    def coordinates(self) -> Coordinates:
        """Scaling by powers of 2 changes no digit, so tied rows stay tied and a fit meets the file's own numbers."""
        return Coordinates(exact_centre(self.x), np.ldexp(1.0, np.frexp(self.x.std(axis=0))[1]))

    @cached_property
    def standard_x(self) -> Floats:
        return self.coordinates.points_from_user(self.x)

    @cached_property
    def logistic(self) -> LogisticFit:
        return fit_logistic(self.x, np.repeat([0, 1], self.counts))

    @cached_property
    def gaussian(self) -> GaussianFit:
        total, dim = self.x.shape
        advice = "Collect more rows, list fewer features, or subsample the pilot with `use: rows`"
        if total <= dim + SPARE_ROWS:
            raise Refusal(
                f"the pilot is too small: a Gaussian model of {dim:,} features needs at least "
                f"{dim + SPARE_ROWS + 1:,} rows, and it has {total:,}. {advice}",
                "file",
            )
        refuse_collinear(self.features, self.pooled_cov, " within both classes")
        means = np.array([rows.mean(axis=0) for rows in self.classes])
        gap = (means[1] - means[0]) / self.pooled_sds
        plug_in = math.sqrt(gap @ np.linalg.solve(self.pooled_correlation, gap))
        square = Distance(plug_in, self.counts, dim).unbiased_square
        if square <= 0:
            raise Refusal(
                f"the pilot is too small to show that the classes differ: their means are {plug_in:.3g} apart in "
                f"Mahalanobis distance, no more than chance gives with {total:,} rows and {dim:,} features "
                f"(the unbiased squared distance is {square:.3g}). {advice}",
                "file",
            )
        cov = self.pooled_cov.tolist()
        return GaussianFit(means=means.tolist(), cov=cov, plug_in=plug_in, separation=math.sqrt(square))


def refuse_collinear(features: list[str], cov: Floats, scope: str = "") -> None:
    """`scope` completes the message, if `cov` is not that of all rows."""
    sds = np.sqrt(cov.diagonal())
    if not sds.all():
        raise Refusal(f"the column '{features[sds.argmin()]}' is constant{scope}; list it under `exclude`", "file")
    eigenvalues, eigenvectors = np.linalg.eigh(cov / np.outer(sds, sds))
    if eigenvalues[0] < NULL_EIGENVALUE:
        loadings = np.linalg.norm(eigenvectors[:, eigenvalues < NULL_EIGENVALUE], axis=1)
        names = [f"'{features[index]}'" for index in np.flatnonzero(loadings > NEGLIGIBLE_LOADING * loadings.max())]
        raise Refusal(
            f"the columns {list_first(names, 40)} are collinear{scope}: one is a linear function of the others; "
            "list one under `exclude`",
            "file",
        )
