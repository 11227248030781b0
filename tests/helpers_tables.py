"""Changing what a results folder holds."""

from excessrisk_sim.run.experiment import RARE_EVENTS, Replicates
from excessrisk_sim.run.store import encode
from excessrisk_sim.run.stored import Stored


def rewrite_blocks(results, cell, **columns):
    """Store a short cell again, with these columns added or replaced."""
    stored = Stored(results.store, cell.key, cell.replicates)
    [chunk] = stored
    replicates = Replicates({**chunk, **columns}, "", {RARE_EVENTS: stored.note(RARE_EVENTS)})
    results.store.discard(cell.key, keep=[])
    results.store.save(cell.key, *encode(cell.key, 0, replicates))
