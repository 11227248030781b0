"""A run of replicates of one cell, as a worker gets it and as it comes back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from excessrisk_sim.run import pace, store
from excessrisk_sim.run.experiment import Experiment


class Task(NamedTuple):
    experiment: Experiment
    n: int
    key: str
    start: int
    stop: int
    case_label: str = ""  # for messages, where the study has several cases
    aborted: Mapping[int, str] = frozendict()  # the error of each replicate that must not be run again

    @property
    def seconds(self) -> float:
        """Roughly."""
        return pace.seconds_per_replicate(self.experiment, self.n) * (self.stop - self.start)


class Done(NamedTuple):
    key: str
    block: store.Block
    data: Any
    cost: float
