"""The fitted numbers that the option `attributes` names, such as `best_params_.C`."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator

from excessrisk_sim.estimators.external.fit import own_number
from excessrisk_sim.options.fields import listed, optional, shaped

_STEP = r"[A-Za-z0-9]\w*"
Attribute = Annotated[str, *shaped(rf"{_STEP}(\.{_STEP})*", "best_score_ or best_params_.C")]
Attributes = Annotated[
    tuple[Attribute, ...], BeforeValidator(lambda value: [] if optional(value) is None else listed(value))
]


def attribute(model: Any, path: str) -> float:
    """Each step of the path is an attribute, a key or a position."""
    value = model
    for step in path.split("."):
        if isinstance(value, Mapping):
            if step not in value:
                raise AttributeError(f"'{path}' has no key '{step}'; the keys are {', '.join(map(str, value))}")
            value = value[step]
        elif step.isdigit():
            value = value[int(step)]
        else:
            value = getattr(value, step)
    return own_number(value, path)
