"""What was taken from a pilot's file and what was left out, as every command and page states it."""

from pydantic import BaseModel

from excessrisk_sim.options.words import list_first

MAX_LISTED = 100


class Contents(BaseModel, frozen=True):
    predictors: dict[str, str] = {}  # the type of each, by the name of its column
    excluded: dict[str, str] = {}  # the reason for each column that was left out
    dropped_row_count: int = 0
    missing_counts: dict[str, int] = {}  # by column
    event: str = ""
    is_separable: bool = False

    def describe(self) -> str:
        sentences = [
            f"An event is a row in which {self.event}." if self.event else "",
            _list_columns("The predictors were", self.predictors),
            self.describe_excluded_columns(),
            self.describe_dropped_rows(),
            "The predictors separate the pilot's outcomes completely." if self.is_separable else "",
        ]
        return " ".join(filter(None, sentences))

    def describe_excluded_columns(self) -> str:
        return _list_columns("The columns left out were", self.excluded)

    def describe_dropped_rows(self) -> str:
        rows = "row was" if self.dropped_row_count == 1 else "rows were"
        opening = f"A further {self.dropped_row_count:,} {rows} left out for missing values in"
        return _list_columns(opening, {name: f"{count:,}" for name, count in self.missing_counts.items()})


def _list_columns(opening: str, details: dict[str, str]) -> str:
    items = [f"{name} ({detail})" for name, detail in details.items()]
    return f"{opening} {list_first(items, MAX_LISTED)}." if items else ""
