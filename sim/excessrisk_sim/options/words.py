"""Values of a study, as they read in a sentence."""

from collections.abc import Iterable
from typing import Any

from excessrisk_sim.paths import get_display_name

LONGEST_LIST = 12  # entries; of a longer one, the first half as many are shown


def listing(items: Iterable[Any]) -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} and {final}" if others else final


def value_in_words(value: Any) -> str:
    if isinstance(value, list | tuple):
        if len(value) > LONGEST_LIST:
            value = [*value[: LONGEST_LIST // 2], "…"]
        return f"({', '.join(map(value_in_words, value))})"
    if isinstance(value, dict):
        return ", ".join(f"{key} = {value_in_words(item)}" for key, item in value.items())
    if isinstance(value, float):
        return f"{value:.6g}"
    return "none" if value is None else get_display_name(str(value))


def matrix_in_words(form: Any) -> str:
    if isinstance(form, dict) and "inverse" in form:
        return f"the inverse of {matrix_in_words(form['inverse'])}"
    if isinstance(form, dict) and "blocks" in form:
        blocks = [f"{matrix_in_words(block['cov'])} of size {block['size']:,}" for block in form["blocks"]]
        return f"block diagonal ({'; '.join([*blocks, 'I for any other features'])})"
    if isinstance(form, dict):
        [(pattern, rho)] = form.items()
        return f"{'AR(1)' if pattern == 'ar1' else 'equicorrelated'} with ρ = {rho:g}"
    if not isinstance(form, list | tuple):
        return "I" if form == 1 else f"{form:g}·I"
    if isinstance(form[0], list | tuple):
        return value_in_words(form)
    return f"diag{value_in_words(form)}"


def list_first(items: list[Any], limit: int = 5) -> str:
    """Return a listing of at most `limit` items, and the count of the others."""
    return listing(items if len(items) <= limit else [*items[:limit], f"{len(items) - limit:,} more"])
