"""The key `training`: a law for the training samples that differs from the one on which rules are judged."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, TypeAdapter, WithJsonSchema, model_validator

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.options.fields import Record, at, found, listed, nearest, number, optional
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.words import listing
from excessrisk_sim.populations.base import LABELS, Population, PopulationOptions
from excessrisk_sim.populations.priors import Prior, Priors, normalised, of_two, priors_in_words

UNCHANGEABLE = ("model", "dim", "labels")


def _chance(value: Any) -> float:
    chance = number(value)
    if not 0 <= chance < 1:
        raise Refusal(f"must be a probability below 1, such as 0.1 for 10% of the labels ({found(value)})")
    return chance


def _label_noise(value: Any) -> float | tuple[float, ...]:
    if not isinstance(value, list | tuple):
        return _chance(value)
    return tuple(at([label], _chance, each) for label, each in enumerate(listed(value)))


def _prior(value: Any) -> float | tuple[float, ...] | None:
    if isinstance(value, list | tuple):
        priors = TypeAdapter(tuple[Prior, ...]).validate_python(listed(value))
        normalised(priors)
        return priors
    return None if optional(value) is None else float(TypeAdapter(Prior).validate_python(value))


_NOISE_SCHEMA = {"type": "array", "items": {"type": "number", "minimum": 0, "exclusiveMaximum": 1}, "minItems": 2}
_SHARE = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_PRIOR_SCHEMA = {"anyOf": [{"type": "array", "items": _SHARE, "minItems": 2}, {"type": "null"}]}


class Training(Record):
    """Any other key replaces that key of `population`."""

    model_config = ConfigDict(extra="allow")

    label_noise: Annotated[Any, BeforeValidator(_label_noise), WithJsonSchema(_NOISE_SCHEMA)] = 0.0
    """The probability of a wrong label in each true class, or one number for all"""
    prior: Annotated[Any, BeforeValidator(_prior), WithJsonSchema(_PRIOR_SCHEMA)] = None
    """P(Y = 1) in training, or a list of all the priors, with the laws of the classes unchanged"""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        """They depend on the population, so `read` checks them."""
        return data

    @classmethod
    def read(cls, keys: Any, population: PopulationOptions) -> Training:
        if not isinstance(keys, dict):
            raise Refusal(f"must be a mapping such as {{label_noise: 0.1}} ({found(keys)})")
        own = {key: value for key, value in keys.items() if key in cls.model_fields}
        changes = {key: value for key, value in keys.items() if key not in own}
        allowed = [*cls.model_fields, *population.changeable_keys()]
        for key in changes:
            if key in UNCHANGEABLE:
                raise Refusal("must be the same in training as in population, so leave it out", key)
            if key not in allowed:
                raise Refusal(f"unknown key; {nearest(key, dict.fromkeys(allowed), keys)}", key)
        training = cls.model_validate(own | population.as_kept(changes))
        training._check_lengths(population.class_count)
        return training

    def _check_lengths(self, class_count: int) -> None:
        each = f"one for each of the {class_count} classes"
        hint = "to try several values, list them under grid"
        if isinstance(self.label_noise, tuple) and len(self.label_noise) != class_count:
            raise Refusal(f"must be one number, or {each} ({found(self.label_noise)}); {hint}", "label_noise")
        if self.priors is not None and len(self.priors) != class_count:
            raise Refusal(f"must be a list with {each} ({found(self.prior)})", "prior")

    @property
    def priors(self) -> Priors | None:
        if self.prior is None:
            return None
        return normalised(self.prior) if isinstance(self.prior, tuple) else of_two(self.prior)

    def flips(self, class_count: int) -> Floats:
        """The probability of a wrong label, in each true class."""
        return np.broadcast_to(np.array(self.label_noise, float), class_count)

    def laws(self, population: PopulationOptions) -> PopulationOptions:
        """The classes as they are in training, before another prior and any noise."""
        return population.changed(self.model_extra) if self.model_extra else population

    def build(self, options: PopulationOptions, population: Population) -> Population:
        """`population` is what `options` built."""
        if self.model_extra:
            population = self.laws(options).build(population.coordinates)
        if self.priors is not None:
            population = population.with_priors(self.priors)
        flips = self.flips(population.class_count)
        return population.with_label_noise(flips) if flips.any() else population

    def describe(self, population: PopulationOptions) -> str:
        """Sentences for the methods paragraph; none if it changes nothing."""
        sentences = []
        if self.model_extra:
            sentences.append(f"The training law was another one, as follows. {self.laws(population).describe()}")
        if self.priors is not None:
            sentences.append(f"In training, {priors_in_words(self.priors)}.")
        flips = self.flips(population.class_count)
        if flips.any():
            by_class = listing(f"{flip:g} in class {label}" for label, flip in enumerate(flips))
            chances = by_class if len(set(flips)) > 1 else f"{flips[0]:g}"
            evenly = ", and was then any of the others alike" if len(flips) > len(LABELS) else ""
            sentences.append(f"Each training label was wrong with probability {chances}{evenly}.")
        return " ".join(sentences)
