"""Wrong labels turn each class, as it is labelled, into a mixture of the true classes."""

from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.priors import Priors, as_typed, normalised


class Source(NamedTuple):
    """The share of the rows with this label that are from that true class."""

    label: int
    true_label: int
    share: float


class Labelled(NamedTuple):
    priors: Priors  # of the labels
    sources: tuple[Source, ...]  # in order of label

    @classmethod
    def of(cls, priors: Priors, flips: Floats) -> Labelled:
        """A wrong label is any of the others with the same probability."""
        labels = range(len(priors))
        true_priors = [as_typed(prior) for prior in priors]
        true_priors[0] = 1 - sum(true_priors[1:], Fraction()) or true_priors[0]
        joint = {}
        for label, true_label in product(labels, labels):
            wrong = as_typed(float(flips[true_label]))
            chance = 1 - wrong if label == true_label else wrong / (len(labels) - 1)
            joint[label, true_label] = true_priors[true_label] * chance
        seen = [sum(joint[label, true_label] for true_label in labels) for label in labels]
        sources = [Source(*pair, float(chance / seen[pair[0]])) for pair, chance in joint.items() if chance]
        return cls(normalised([float(prior) for prior in seen]), tuple(sources))

    def as_bytes(self) -> bytes:
        return np.array(self.sources).tobytes()
