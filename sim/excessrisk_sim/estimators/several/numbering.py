"""Which classes a draw has, and the numbers by which someone else's code knows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external.fit import with_shape
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.words import listing
from excessrisk_sim.rules.base import Decisions


@dataclass(frozen=True)
class Numbering:
    is_present: Decisions  # by label
    labels: Ints  # of the classes that the code knows as 0, 1, …

    @classmethod
    def of(cls, y: Ints, class_count: int) -> Numbering:
        """Each class is known by its own label."""
        return cls(np.bincount(y, minlength=class_count) > 0, np.arange(class_count))

    @property
    def present(self) -> Ints:
        return np.flatnonzero(self.is_present)

    @property
    def is_complete(self) -> bool:
        return bool(self.is_present.all())

    def consecutive(self, shift: int = 0) -> Numbering:
        """Only the present classes have numbers."""
        return Numbering(self.is_present, np.roll(self.present, shift))

    def numbers(self, y: Ints) -> Ints:
        by_label = np.zeros(len(self.is_present), y.dtype)
        by_label[self.labels] = np.arange(len(self.labels))
        return by_label[y]

    def by_label(self, value: Any, shape: tuple[int, ...], name: str, absent: float) -> Floats:
        """With shape (K, *shape), from an array that has a part of this shape for each class that the code knows.

        Absent classes may have been left out, and whatever was given for one is replaced by `absent`.
        """
        count = np.size(value) // int(np.prod(shape))
        labels = self._labels_of_parts(count)
        parts = np.zeros((len(self.is_present), *shape))
        parts[labels] = with_shape(value, (len(labels), *shape), name)
        parts[~self.is_present] = absent
        return parts

    def columns_by_label(self, value: Any, rows: int, name: str, absent: float) -> Floats:
        """Likewise with shape (rows, K), from a column for each class."""
        count = len(self._labels_of_parts(np.size(value) // rows))
        return self.by_label(with_shape(value, (rows, count), name).T, (rows,), name, absent).T

    def _labels_of_parts(self, count: int) -> Ints:
        numbers = np.flatnonzero(self.is_present[self.labels])
        if count == len(numbers):  # as from np.unique(y)
            return self.labels[numbers]
        if count == numbers[-1] + 1:  # as from np.bincount(y)
            return self.labels[:count]
        if count == 1 and len(numbers) == 2:  # one score tells two classes apart, and the first has the score 0
            return self.labels[numbers[1:]]
        return self.labels

    def lacks(self) -> str:
        return f"this draw has no row of class {listing(map(str, np.flatnonzero(~self.is_present)))}"
