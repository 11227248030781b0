"""The population seam: what every population gives, and what it may give."""

import hashlib
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import Record
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.points import Points
from excessrisk_sim.populations.priors import Priors, of_two
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.user_code.functions import UserFunction

LABELS = (0, 1)  # where there are two classes
MOST_CLASSES = 20


@dataclass(frozen=True, eq=False)
class Population(ABC):
    """The laws of the classes, in standard coordinates, and their priors."""

    priors: Priors
    coordinates: Coordinates
    content: bytes  # all that determines the laws of the classes, and nothing else

    has_confidential_rows: ClassVar[bool] = False  # its rows are real records, which must not be stored

    @abstractmethod
    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        """Fill `rows`, of shape (replicates, p, n), with `sizes[r, c]` rows from each component c in turn.

        Replicates are drawn one after another, so that fewer of them are a prefix of more.
        """

    def component_shares(self, label: int) -> list[float]:
        """The share of its class that each component has. A class that is no mixture is its own single component."""
        return [1.0]

    @property
    def class_count(self) -> int:
        return len(self.priors)

    @property
    def prior(self) -> float:
        """P(Y = 1), which for two classes says it all."""
        return self.priors[1]

    @property
    def is_continuous(self) -> bool:
        """Whether it is known that rows are never tied or collinear."""
        return False

    @property
    def stated_priors(self) -> Priors | None:
        """None where `priors` are only estimates, which are then no part of any key."""
        return self.priors

    def typical_rows(self, rng: np.random.Generator, count: int) -> Floats:
        """With shape (count, p), from all classes and in turn from each component."""
        sizes = np.bincount(np.arange(count) % self.component_count, minlength=self.component_count)
        rows = np.empty((1, self.dim, count))
        self.draw(rng, sizes[None], rows)
        return np.asarray(rows[0].T)

    @property
    def user_functions(self) -> list[UserFunction]:
        """Those that it calls. They hold the GIL and may crash, so they run in worker processes."""
        return []

    def drawing(self) -> AbstractContextManager[None]:
        """A block within which many draws are quicker than they would be apart."""
        return nullcontext()

    @property
    def has_random_parameters(self) -> bool:
        """Whether each replicate has a distribution of its own, and so its own Bayes risk."""
        return False

    def draw_parameters(self, rng: np.random.Generator) -> Self:
        """Return the distribution of one replicate. Call this only if it `has_random_parameters`."""
        return self

    def with_priors(self, priors: Priors) -> Population:
        """The same class laws in other shares, to train on."""
        return replace(self, priors=priors)

    @abstractmethod
    def with_label_noise(self, flips: Floats) -> Population:
        """The classes as they are labelled, to train on. A row of class k is mislabelled with probability flips[k]."""

    @property
    def dim(self) -> int:
        return len(self.coordinates.centre)

    @property
    def component_count(self) -> int:
        return sum(len(self.component_shares(label)) for label in range(self.class_count))

    def fingerprint(self, context: str) -> str:
        """A hash of the class laws, together with whatever else the caller's result depends on."""
        return hashlib.sha256(context.encode() + self.content).hexdigest()


class LabelledRows(NamedTuple):
    x: Floats  # (n, p), in standard coordinates
    y: Ints


class DecidesSizes(ABC):
    """A population that draws rows together with their labels, so that no design chooses the class sizes."""

    @abstractmethod
    def sample(self, rng: np.random.Generator, n: int) -> LabelledRows:
        """In any order."""

    @property
    @abstractmethod
    def sampling_fingerprint(self) -> str:
        """Of all that determines those samples."""

    @property
    @abstractmethod
    def stream_key(self) -> str:
        """Selects the random streams of those samples. It does not depend on any code."""


class HasPoints(ABC):
    """A population on which any rule can be judged. Unless it also `HasPosterior`, a rule has a risk but no excess."""

    has_even_points: ClassVar[bool] = True  # as Sobol points are; otherwise they are independent, and more are needed

    def points_at_once(self, wanted: int) -> int:
        """How many of them one call of `points` may be asked for: a power of 2, as `wanted` is."""
        return wanted

    @abstractmethod
    def points(self, rng: np.random.Generator, count: int) -> Points:
        """Fresh ones, spread as evenly as can be. `count` is a power of 2."""


class HasPosterior(HasPoints):
    """A population whose class probabilities are known, so that it has a Bayes rule and rules have an excess risk."""

    @abstractmethod
    def linear_log_odds(self) -> Scores | None:
        """The true log odds, without the costs, if they are linear."""


class HasDensities(ABC):
    """A population whose classes can be drawn in a picture."""

    @abstractmethod
    def log_densities(self, points: Floats) -> Floats:
        """Of each class at each point, with shape (classes, points)."""


class StudyFiles(NamedTuple):
    """The context in which a study is validated. A results folder's record is validated without one."""

    folder: Path
    shared: dict[Any, Any]  # among the cases


class PopulationOptions(Record):
    """One form of the key `population`."""

    homes: ClassVar = dict.fromkeys(
        ["weight", "sampling", "sample_sizes", "estimators", "training"], "it belongs at the top level"
    ) | {"label_noise": "it belongs in training, beside population"}

    if TYPE_CHECKING:  # each form has these as keys, or works them out

        @property
        def dim(self) -> int: ...

        @property
        def prior(self) -> float: ...

    @abstractmethod
    def build(self, coordinates: Coordinates | None = None) -> Population:
        """A training law is given the coordinates of the population on which its rules are judged."""

    @property
    def class_count(self) -> int:
        return len(LABELS)

    @property
    def priors(self) -> Priors:
        return of_two(self.prior)

    @property
    def has_posterior(self) -> bool:
        return True

    @property
    def decides_sizes(self) -> bool:
        """Whether what it builds is a `DecidesSizes`."""
        return False

    @property
    def is_finite(self) -> bool:
        """Whether it is a set of rows, so that a sample is a subset of them and n has a limit."""
        return False

    @property
    def is_discrete(self) -> bool:
        """Whether its features take a finite set of values, so that every measure is a sum."""
        return False

    def load(self, folder: Path, shared: dict[Any, Any]) -> None:
        """Find and check the files that it names, without running any of the user's code. The cases share `shared`."""

    def prepare(self, sizes: list[int], is_evaluated: bool) -> None:
        """Run the checks that call the user's code, before samples of these sizes are drawn.

        `is_evaluated` is false for a population that only provides training samples.
        """

    def changeable_keys(self) -> list[str]:
        """Those that `training` may replace."""
        return [field.alias or name for name, field in type(self).model_fields.items()]

    def changed(self, keys: dict[str, Any]) -> PopulationOptions:
        """With these keys of `training` in place of its own."""
        return self.model_validate(self.model_dump(by_alias=True) | keys)

    def as_kept(self, keys: dict[str, Any]) -> dict[str, Any]:
        """These keys of `training`, checked and written out as a record shows them."""
        written_out = self.changed(keys).model_dump(by_alias=True) if keys else {}
        for key in keys.keys() - written_out.keys():  # a key of the short form, beside a class of the full one
            written_out[key] = self.changed({key: keys[key]}).model_dump(by_alias=True)[key]
        return {key: written_out[key] for key in keys}

    @abstractmethod
    def describe(self) -> str:
        """Sentences for the methods paragraph."""

    @property
    @abstractmethod
    def has_drawn_moments(self) -> bool:
        """Whether a sample's moments can be drawn without its rows."""

    @property
    @abstractmethod
    def is_gaussian(self) -> bool:
        """Whether each class is a single Gaussian."""
