"""The keys of `model: python`."""

import math
import re
import uuid
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, PrivateAttr, WithJsonSchema

from excessrisk_sim.options.document import guess_types
from excessrisk_sim.options.fields import Nullable, Whole, found
from excessrisk_sim.options.tree import Refusal, Table
from excessrisk_sim.options.words import value_in_words
from excessrisk_sim.paths import get_display_name
from excessrisk_sim.populations.base import MOST_CLASSES, PopulationOptions
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.priors import Priors
from excessrisk_sim.populations.python import drift, reference
from excessrisk_sim.populations.python.population import Drawn, DrawnWithPosterior
from excessrisk_sim.populations.python.returned import (
    DRAW_CONTRACT,
    POSTERIOR_CONTRACT,
    RESERVED_PARAMS,
    SETUP_CONTRACT,
)
from excessrisk_sim.user_code import content
from excessrisk_sim.user_code.functions import Fault, UserFunction
from excessrisk_sim.user_code.given import Given
from excessrisk_sim.user_code.params import Params, shown
from excessrisk_sim.user_code.program import TARGET, Program, read_program
from excessrisk_sim.user_code.session import texts_among
from excessrisk_sim.user_code.snapshot import Snapshot

LARGEST_DIM = 100_000
GIVEN = "the function "  # begins the label of one that a dict study holds
CONTRACTS = {"target": DRAW_CONTRACT, "posterior": POSTERIOR_CONTRACT, "setup": SETUP_CONTRACT}


class Source(str):
    """`file.py:name`, or the label of a function that a dict study holds. A record keeps only the text."""

    given: Given | None = None

    @classmethod
    def of(cls, value: Any) -> Source:
        if isinstance(value, Source):
            return value
        if callable(value):
            given = Given.of(value)
            name = getattr(getattr(value, "func", value), "__name__", type(value).__name__)
            source = cls(f"{GIVEN}{name.strip('<>')} {given.snapshot.digest[:8]}")
            source.given = given
            return source
        if isinstance(value, str) and (re.fullmatch(TARGET, value) or value.startswith(GIVEN)):
            return cls(value)
        raise Refusal(f"must look like my_population.py:draw, a function in a file ({found(value)})")


Function = Annotated[
    Source,
    PlainValidator(Source.of),
    PlainSerializer(lambda source: str(source)),
    WithJsonSchema({"type": "string", "pattern": f"^{TARGET}$"}),
]


class PythonPopulation(PopulationOptions):
    homes: ClassVar = PopulationOptions.homes | {"prior": "the function decides the prior; pass it one through params"}

    model: Literal["python"]
    dim: Annotated[Whole, Field(ge=1, le=LARGEST_DIM)]
    labels: Annotated[Whole, Field(ge=2, le=MOST_CLASSES)] = 2
    """The number of classes"""
    target: Function
    """file.py:name of draw(n, *, rng, **params), which returns (x, y)"""
    posterior: Annotated[Function | None, Nullable] = None
    """file.py:name of posterior(x, **params), which returns P(Y = k given x) in column k. It gives the excess risk"""
    setup: Annotated[Function | None, Nullable] = None
    """file.py:name of setup(*, rng, **params), which returns a dict of further params for each replicate"""
    params: Params = Field(default_factory=dict)

    # Only a loaded study has these; a results folder's record does not.
    _folder: str = PrivateAttr("")
    _shared: dict[Any, Any] = PrivateAttr(default_factory=dict)  # among the cases: files as read, and references

    @property
    def prior(self) -> float:
        """An estimate, and NaN until it is prepared."""
        return self.build().prior

    @property
    def priors(self) -> Priors:
        return self.build().priors

    @property
    def class_count(self) -> int:
        return self.labels

    @property
    def has_posterior(self) -> bool:
        return self.posterior is not None

    @property
    def decides_sizes(self) -> bool:
        return True

    @property
    def has_drawn_moments(self) -> bool:
        return False

    @property
    def is_gaussian(self) -> bool:
        return False

    def load(self, folder: Path, shared: dict[Any, Any]) -> None:
        self._folder = str(folder.absolute())
        self._shared = shared
        reading = shared.setdefault(PythonPopulation, uuid.uuid4().hex)
        for key in CONTRACTS:
            source = getattr(self, key)
            if source is None or (PythonPopulation, source) in shared:
                continue
            if source.given:
                program = Program(self._folder, entry="", function="", files=(), reading="")
            elif re.fullmatch(TARGET, source):
                program = read_program(source, folder, key)
            else:
                raise Refusal(f"must be a function in a file, or in a dict study the function itself ({source})", key)
            shared[PythonPopulation, source] = program._replace(reading=reading + (source if source.given else ""))
        for name in self.params.keys() & RESERVED_PARAMS:
            raise Refusal("is the name of an argument that the functions already have", "params", name)

    def prepare(self, sizes: list[int], is_evaluated: bool) -> None:
        population = self.build()
        try:
            with population.drawing():
                for n in sizes:
                    reference.try_size(population, n)
            if math.isnan(population.prior):
                self._shared[population.content] = reference.checked(population)
            if is_evaluated and ("drift", population.content) not in self._shared:
                drift.require_fixed_distribution(population)
                self._shared["drift", population.content] = True
        except Fault as fault:
            raise Refusal(str(fault), fault.key) from None

    def build(self, coordinates: Coordinates | None = None) -> Drawn:
        """Runs none of the user's code."""
        functions = {key: self._function(key) for key in CONTRACTS if getattr(self, key) is not None}
        identities = {key: function.identity() for key, function in functions.items()}
        digest = content.digest([identities, self.dim, self.labels]).encode()
        priors, centre = self._shared.get(digest, reference.Reference((math.nan,) * self.labels, np.zeros(self.dim)))
        own = coordinates or Coordinates(centre, np.ones(self.dim))
        arguments = (priors, own, digest, functions["target"], None, ())
        plain_params = repr(sorted((name, value) for name, value in self.params.items() if _is_plain(value)))
        setup = functions.get("setup")
        if self.posterior:
            return DrawnWithPosterior(*arguments, functions["posterior"], plain_params=plain_params, setup=setup)
        return Drawn(*arguments, plain_params=plain_params, setup=setup)

    def _function(self, key: str) -> UserFunction:
        source = getattr(self, key)
        unread = Program("", entry=source, function="", files=((source, b""),), reading="")
        return UserFunction(
            key=key,
            label=source.rpartition(" ")[0] if source.given else get_display_name(source),
            contract=CONTRACTS[key],
            program=self._shared.get((PythonPopulation, source), unread),
            given=source.given,
            params=Snapshot(self.params),
            texts=texts_among(self.params),
            folder=self._folder,
        )

    def changeable_keys(self) -> list[str]:
        return ["target", "params"]

    def changed(self, keys: dict[str, Any]) -> Self:
        """No rule is judged on a training law, so it needs no posterior."""
        typed = {key: guess_types(value) if key == "params" else value for key, value in keys.items()}
        other = self.model_validate(dict(self) | {"posterior": None} | typed)
        other._folder = self._folder
        other._shared = self._shared
        return other

    def as_kept(self, keys: dict[str, Any]) -> dict[str, Any]:
        """A record shows only a label for a function or a large array, so the label carries the thing itself."""
        changed = self.changed(keys)
        params = Table(shown(changed.params))
        params.original = changed.params
        return {key: changed.target if key == "target" else params for key in keys}

    def describe(self) -> str:
        params = f", with {value_in_words(shown(self.params))}" if self.params else ""
        features = "1 feature" if self.dim == 1 else f"{self.dim:,} features"
        drawn = f"Rows of {features} and their labels were drawn by {get_display_name(self.target)}{params}."
        if self.setup:
            drawn += f" Each replicate had its own parameters, drawn by {get_display_name(self.setup)}."
        if self.posterior:
            drawn += f" The true class probabilities came from {get_display_name(self.posterior)}."
        return drawn


def _is_plain(value: Any) -> bool:
    """Return whether `value` is a number, a string or a sequence of them."""
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, int | float | str)
