"""CSV as this project writes it."""

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@")


def escape_formula(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that makes it text."""
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return value


def csv_text(table: pd.DataFrame) -> str:
    text_columns = table.select_dtypes(exclude=["number", "bool"])
    escaped = {name: table[name].map(escape_formula) for name in text_columns}
    return str(table.assign(**escaped).to_csv(index=False, lineterminator="\n"))
