"""Reuses the stored replicates of a cell after its measures were renamed or removed."""

from typing import Any, NamedTuple

from excessrisk_sim.measures.excess_risk import HALF_DIFFERENCE_PREFIX, RISK
from excessrisk_sim.measures.own_numbers import OWN, own_columns
from excessrisk_sim.measures.undefined import CAUSE_PREFIX
from excessrisk_sim.numerics.unmet import RareEvent
from excessrisk_sim.run.experiment import FIT_KEY_LENGTH, MEASURES, RARE_EVENTS, Replicates
from excessrisk_sim.run.store import Block, Store, encode, read_notes

COLUMN_PREFIXES = ("", CAUSE_PREFIX, HALF_DIFFERENCE_PREFIX)  # of the columns that belong to a measure


class SourceCell(NamedTuple):
    key: str
    measures: dict[str, str]  # as in `Panel.identity`


def find_source(store: Store, key: str, measures: dict[str, str]) -> SourceCell | None:
    """Return the largest stored cell with the same fits and at least these measures, unless `key` has blocks."""
    if store.blocks(key):
        return None
    sources = [
        SourceCell(other, store.note(other, store.blocks(other)[0], MEASURES) or {})
        for other in store.find_keys(key[:FIT_KEY_LENGTH])
    ]
    complete = [source for source in sources if set(measures.values()) <= set(source.measures.values())]
    return max(complete, key=lambda source: store.blocks(source.key)[-1].stop, default=None)


def copy_blocks(store: Store, source: SourceCell, key: str, measures: dict[str, str]) -> None:
    for block in store.blocks(source.key):
        store.save(key, *encode(key, block.start, _select_measures(store, source, block, measures)))


def _select_measures(store: Store, source: SourceCell, block: Block, measures: dict[str, str]) -> Replicates:
    table = store.table(source.key, block)
    stored = {name: table[name].to_numpy() for name in table.column_names}
    is_risk = stored.pop(RISK, None) is not None
    names_by_options = {options: name for name, options in source.measures.items()}
    old_names = {name: names_by_options[options] for name, options in measures.items()}

    old_columns = {prefix + name for name in source.measures for prefix in COLUMN_PREFIXES}
    columns = {name: values for name, values in stored.items() if name not in old_columns and not name.startswith(OWN)}
    for prefix in COLUMN_PREFIXES:
        columns |= {prefix + name: stored[prefix + old] for name, old in old_names.items() if prefix + old in stored}
    # A fit's own number has a second prefix while a measure has its name.
    numbers = {_get_number_name(name, source): values for name, values in stored.items() if name.startswith(OWN)}
    columns |= own_columns(numbers, measures)

    error, notes = read_notes(table)
    notes[MEASURES] = measures
    if RARE_EVENTS in notes:
        notes[RARE_EVENTS] = [_rename_in_event(RareEvent(*event), old_names) for event in notes[RARE_EVENTS]]
    return Replicates(columns, error, notes, is_risk)


def _get_number_name(column: str, source: SourceCell) -> str:
    name = column.removeprefix(OWN)
    return name.removeprefix(OWN) if name.removeprefix(OWN) in source.measures else name


def _rename_in_event(event: RareEvent, old_names: dict[str, str]) -> Any:
    return event._replace(
        measures={name: event.measures[old] for name, old in old_names.items() if old in event.measures}
    )
