"""QDA and naive Bayes: each class has the log density −½·(x − m)'T(S)⁻¹(x − m) − ½·log|T(S)|."""

import numpy as np

from excessrisk_sim.estimators.covariances import class_roots, deviances, fewest_rows
from excessrisk_sim.estimators.naive_bayes import NaiveBayesOptions
from excessrisk_sim.estimators.plug_in import PlugInOptions
from excessrisk_sim.estimators.qda import QdaOptions
from excessrisk_sim.estimators.several.plug_in import SeveralPlugIn
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.sample import Sample


class _Quadratic[Options: PlugInOptions](SeveralPlugIn[Options]):
    reads = "classes"

    @property
    def smallest_class(self) -> int:
        return fewest_rows(self.dim, self.shrinkage)

    def log_densities(self, sample: Sample, means: Floats) -> tuple[Scores, Mask, Mask]:
        can_tie = not self.design.population.is_continuous
        roots, singular = class_roots(sample, self.options.divisor, self.shrinkage, can_tie)
        return deviances(means, roots, self.shrinkage) * -0.5, singular, singular

    def limit_log_densities(self) -> Scores:
        return deviances(self.training.means, np.linalg.cholesky(self.training.covs), self.shrinkage) * -0.5

    def variance_of_densities(self, first: Floats, second: Floats, shares: Floats) -> Floats:
        """Σ (|T(zz')|² + p)/(2·share), since the classes are fitted apart."""
        variance = np.zeros(len(first))
        for z, share in zip((first, second), shares, strict=True):
            squares = z * z
            from_covariance = self.shrunk_squares(squares.sum(axis=1) ** 2, (squares**2).sum(axis=1))
            variance += (from_covariance + self.dim) / (2 * share)
        return variance


class SeveralQda(_Quadratic[QdaOptions]):
    options_type = QdaOptions


class SeveralNaiveBayes(_Quadratic[NaiveBayesOptions]):
    options_type = NaiveBayesOptions
