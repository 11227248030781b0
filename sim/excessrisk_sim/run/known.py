"""What a results folder knows of a cell apart from its replicates."""

from excessrisk_sim.numerics.montecarlo import Known
from excessrisk_sim.numerics.unmet import RareEvent
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import RARE_EVENTS
from excessrisk_sim.run.record import CaseRecord, Cell, Curve
from excessrisk_sim.run.stored import Stored
from excessrisk_sim.study.settings import Settings


def known_of(case: CaseRecord, curve: Curve, cell: Cell, stored: Stored) -> Known:
    noted = stored.note(RARE_EVENTS)
    events = _bounded_events(case, curve, cell) if noted is None else [RareEvent(*event) for event in noted]
    trivial_risk = sum(sorted(weight * prior for weight, prior in zip(case.weights, case.priors, strict=True))[:-1])
    known = Known(case.origin, trivial_risk, curve.baseline, cell.control_means, cell.degenerate, events)
    return known.for_successes() if stored.failure_count else known


def _bounded_events(case: CaseRecord, curve: Curve, cell: Cell) -> list[RareEvent]:
    """Folders of format 1 do not say what rare events cost, so each is given the largest cost that there is."""
    experiment = experiments_of(Settings.model_validate(case.settings))[curve.estimator]
    return [rare.at_worst(experiment.problem) for rare in experiment.rare_samples(cell.n)]
