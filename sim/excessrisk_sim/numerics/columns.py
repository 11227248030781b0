"""Replicates as named columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def joined(batches: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """End to end. A column that a batch lacks, such as a number that only some fits give, is NaN there."""
    names = dict.fromkeys(name for batch in batches for name in batch)
    return {name: np.concatenate([_column(batch, name) for batch in batches]) for name in names}


def _column(batch: Mapping[str, Any], name: str) -> Any:
    return batch[name] if name in batch else np.full(len(next(iter(batch.values()))), np.nan)
