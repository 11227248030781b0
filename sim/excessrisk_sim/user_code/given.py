"""A model or a function that a dict study holds itself."""

from dataclasses import dataclass
from typing import Any

from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.user_code.params import shown
from excessrisk_sim.user_code.snapshot import Snapshot


def is_given(value: Any) -> bool:
    return hasattr(value, "fit") or callable(value)


@dataclass(frozen=True)
class Given:
    """An object as it was when the study was loaded. A results folder's record has only its label."""

    label: str
    snapshot: Snapshot
    is_present: bool

    @classmethod
    def of(cls, value: Any) -> Given:
        if not is_given(value):
            return cls(str(value), Snapshot({}), is_present=False)
        try:
            unfitted = _unfitted(value) if hasattr(value, "get_params") else value
            return cls(shown(unfitted), Snapshot({"given": unfitted}), is_present=True)
        except Exception as error:  # pickling can raise anything
            raise Refusal(f"cannot be copied for each replicate: {error}") from None

    def copy(self, seed: int) -> Any:
        return self.snapshot.copy(seed)["given"]


def _unfitted(model: Any) -> Any:
    from sklearn.base import clone

    return clone(model)
