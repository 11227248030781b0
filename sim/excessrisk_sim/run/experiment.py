"""One estimator on one case, and its replicates at any n. This file and what it imports determine every replicate."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.estimators.base import Estimator, Learner, RunsForeignCode
from excessrisk_sim.estimators.external.base import External
from excessrisk_sim.measures.coefficient_error import CoefficientError
from excessrisk_sim.measures.excess_risk import EXCESS, NOISE
from excessrisk_sim.measures.panel import Panel
from excessrisk_sim.numerics.batches import split_around
from excessrisk_sim.numerics.code_digest import code_digest
from excessrisk_sim.numerics.columns import joined
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.unmet import RareEvent, compute_hill_index
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.examples import example_notes
from excessrisk_sim.sampling.rare.samples import RareSample, rare_samples
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.sampling.sampler import Sampler, sampler_for, with_moments_of_rows
from excessrisk_sim.theory.asymptotics import Asymptotics
from excessrisk_sim.theory.capabilities import HasInfluence
from excessrisk_sim.theory.declared import theory_of
from excessrisk_sim.user_code.activity import AUXILIARY_REPLICATE, track_as_auxiliary
from excessrisk_sim.user_code.functions import Fault, UserFunction, notes_on_inputs

RARE_EVENTS = "rare_events"  # the name of the first block's note on them
MEASURES = "measures"  # of every block's note on the options of its measures
ABORTED = "aborted"  # and of its note on the replicates that crashed a process or timed out
COEFFICIENT_TAIL = "coefficient_tail_index"  # of a note of the first block
KEY_LENGTH = 24
FIT_KEY_LENGTH = 16
SOLVER_TOLERANCE = 2.0**-22  # in log odds; built-in fits are accurate to about 1e-8
RARE_DRAWS = 24  # of one kind
RARE_DRAWS_IN_ALL = 10 * RARE_DRAWS  # with many classes there are many kinds, and their errors average out
FOREIGN_RARE_DRAWS = 2 * RARE_DRAWS  # in all; each can take as long as a hundred of ours
FEWEST_RARE_DRAWS = 3
MIN_TAIL_FITS = 2**11
MAX_TAIL_FITS = 2**15
MAX_SEPARATED_TAIL_FITS = 2**9  # such fits are slow, and with so many their neighbours have been met too
TAIL_ENTRIES = 2**25  # of all their rows, which bounds their time
TAIL_SIZE = 64  # the largest values, from which the index is taken
FOREIGN_BATCH = 32  # fitted models that are held at once
NEGLIGIBLE = 1e-4  # of the Bayes risk over n, which is the order of a mean excess risk

# The tables are reached only through a study. What the loader makes of a study is in a cell's key by its content.
DETERMINE_REPLICATES = (
    __name__,
    "excessrisk_sim.populations.table",
    "excessrisk_sim.populations.training",
    "excessrisk_sim.estimators.family",
)
LOADER = ("options",)


@cache
def own_code_digest() -> str:
    return code_digest(DETERMINE_REPLICATES, leave_out=LOADER)


@cache
def code_version() -> str:
    """Identifies the code that computes replicates: ours, and the numerical libraries under it."""
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "numba")]
    return " ".join([own_code_digest(), *libraries])


class Outcomes(NamedTuple):
    """What comes of a batch of samples."""

    fits: Fits  # with the rules that were used
    columns: dict[str, Floats]  # each measure, and what the theory adds


@dataclass(frozen=True)
class Replicates:
    columns: dict[str, Any]
    error: str  # of the first failed replicate
    notes: dict[str, Any] = field(default_factory=dict)  # kept with the block, as JSON
    is_risk: bool = False  # there is no Bayes risk, so the column of the excess holds the risk


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _mark_failed(error: str) -> Replicates:
    """Return one failed replicate."""
    return Replicates({"status": np.full(1, Status.failed, np.int8), EXCESS: np.full(1, np.nan)}, error)


class Experiment:
    def __init__(
        self,
        estimator: Estimator[Any],
        panel: Panel,
        seed: int,
        theory: type[Asymptotics],
        timeout: float | None = None,
    ) -> None:
        self.name: str = estimator.options.name
        self.estimator = estimator
        self.problem = estimator.problem
        self.design = estimator.design
        self.panel = panel
        self.truth = panel.truth
        self.seed = seed
        self.timeout = timeout  # seconds for one call of external code; None to adapt it to the calls so far
        self.is_spot_check = False
        self.theory = theory_of(estimator, self.design, self.truth, theory)
        self.inputs_to_report: Sequence[str] = ()  # of the population, besides those that its functions use

    @property
    def population_functions(self) -> list[UserFunction]:
        """The user's own, that draw the samples and the points."""
        return [*self.problem.population.user_functions, *self.design.population.user_functions]

    @property
    def runs_foreign_code(self) -> bool:
        """Such code holds the GIL and may crash, and its pace is only a guess."""
        return isinstance(self.estimator, RunsForeignCode) or bool(self.population_functions)

    @property
    def fingerprints(self) -> list[str]:
        """Of how the rules are trained, and of how they are judged."""
        return [self.design.fingerprint, self.problem.fingerprint]

    def key(self, n: int) -> str:
        """Return a name for a cell, made of all that determines its replicates and nothing else.

        Cells that differ only in their measures share the first `FIT_KEY_LENGTH` characters.
        """
        of_fits = [self.fingerprints, self.estimator.identity(), self.panel.points, self.seed, n, code_version()]
        return _digest(of_fits)[:FIT_KEY_LENGTH] + _digest(self.panel.identity())[: KEY_LENGTH - FIT_KEY_LENGTH]

    def sampler(self, n: int) -> Sampler:
        return sampler_for(self.design, self.seed, n)

    def simulate(self, n: int, start: int, stop: int, aborted: Mapping[int, str] = frozendict()) -> Replicates:
        """Compute replicates `start` to `stop`.

        `aborted` has the error of each replicate that crashed a process or timed out. Those are marked as failed
        without being run.
        """
        batches = []
        for low, high in split_around(start, stop, aborted):
            batches += [_mark_failed(aborted[low])] if low in aborted else self._simulate_range(n, low, high)
        notes: dict[str, Any] = {MEASURES: self.panel.identity()} if self.panel.measures else {}
        for batch in batches:
            notes |= batch.notes
        if aborted:
            notes[ABORTED] = dict(aborted)
        if start == 0 and not self.is_spot_check:
            notes[RARE_EVENTS] = self._rare_events(n, fits_samples=AUXILIARY_REPLICATE not in aborted)
            notes |= self._explore_coefficient_tail(n)
        notes |= notes_on_inputs(self.population_functions, self.inputs_to_report)
        error = next((batch.error for batch in batches if batch.error), "")
        columns = joined([batch.columns for batch in batches])
        return Replicates(columns, error, notes, is_risk=not self.truth.has_posterior)

    def _simulate_range(self, n: int, start: int, stop: int) -> list[Replicates]:
        """A fault of the population's own code interrupts a whole batch, so the rest are then run one at a time."""
        batches = []
        try:
            for sample in self.samples(self.sampler(n), start, stop):
                batches.append(self._simulate_batch(sample))
                start += len(sample)
        except Fault as fault:
            if stop - start == 1:
                return [*batches, _mark_failed(str(fault))]
            for replicate in range(start, stop):
                batches += self._simulate_range(n, replicate, replicate + 1)
        return batches

    def _simulate_batch(self, sample: Sample) -> Replicates:
        fits, columns = self.outcomes(sample)
        notes = fits.notes
        if sample.first == 0 and not self.is_spot_check:
            self.estimator.validate_first_fits(fits)
            notes = notes | example_notes(fits, self.problem.population)
        error = fits.error if (fits.status == Status.failed).any() else ""
        return Replicates({"status": fits.status, **columns}, error, notes)

    def for_spot_check(self) -> Experiment:
        """Return a copy that fits each replicate once and computes only its risk, to compare with a stored one."""
        other = copy.copy(self)
        other.is_spot_check = True
        other.panel = replace(self.panel, measures=[])
        other.estimator = copy.copy(self.estimator)
        if isinstance(other.estimator, External):
            other.estimator.tests_repeatability = False
        return other

    def samples(self, sampler: Sampler, start: int, stop: int) -> Iterator[Sample]:
        for sample in sampler.draw(start, stop, self.estimator.reads):
            if isinstance(self.estimator, RunsForeignCode):
                yield from sample.in_parts(FOREIGN_BATCH)
            else:
                yield sample

    def outcomes(self, sample: Sample) -> Outcomes:
        if self.theory.controls and isinstance(self.estimator, HasInfluence):
            fits, influence = self.estimator.fit_with_influence(sample)
            from_theory = self.theory.controls.values(influence, sample)
        else:
            fits = self.estimator.fit(sample)
            from_theory = {}
        fits = self._with_tie_tolerance(fits)
        self._overrule(fits, sample)
        fits, measured = self._measure(fits, sample)
        return Outcomes(fits, measured | from_theory | self.theory.columns(fits))

    def _overrule(self, fits: Fits, sample: Sample) -> None:
        """A class that a draw lacks is never predicted. A failed fit gets a harmless rule."""
        if isinstance(self.estimator, Learner) and sample.lacks_class.any():
            fits.make_constant(sample.one_class, sample.counts[sample.one_class].argmax(axis=1))
            fits.never_predict(sample.counts == 0)
            fits.status[sample.one_class | (sample.lacks_class & (fits.status != Status.failed))] = Status.one_class
        failed = fits.status == Status.failed
        if failed.any():
            fits.make_constant(failed, False)

    def _refit(self, sample: Sample) -> Fits:
        """To a sample that has only its rows."""
        if self.estimator.reads != "rows":
            sample = with_moments_of_rows(sample, self.estimator.reads)
        fits = self._with_tie_tolerance(self.estimator.fit(sample))
        self._overrule(fits, sample)
        return fits

    def _with_tie_tolerance(self, fits: Fits) -> Fits:
        if self.problem.population.is_continuous:
            return fits
        is_built_in = isinstance(self.estimator, Learner) and not isinstance(self.estimator, RunsForeignCode)
        return replace(fits, score_tolerance=SOLVER_TOLERANCE if is_built_in else 0.0)

    def _measure(self, fits: Fits, sample: Sample) -> tuple[Fits, dict[str, Floats]]:
        """A failed fit has no values, and a fit whose risk cannot be computed has failed."""
        refit = self._refit if isinstance(self.estimator, Learner) else None
        columns = self.panel.columns(fits, sample, refit, self.theory.anchor)
        if self.truth.has_every_formula and not isinstance(self.estimator, RunsForeignCode):
            del columns[NOISE]
        fits = fits.with_late_failures()
        failed = fits.status == Status.failed
        if not failed.any():
            fits = replace(fits, error="the risk of the fitted rule could not be computed")
        failed |= np.isnan(columns[EXCESS])
        if failed.any():
            fits.status[failed] = Status.failed
            for values in columns.values():
                values[failed] = np.nan
        return fits, columns

    def _rare_events(self, n: int, fits_samples: bool) -> list[RareEvent]:
        """The kinds of sample that a run may never meet. Where one could matter, a few are fitted to learn its cost."""
        samples = self.rare_samples(n)
        events = [rare.at_worst(self.problem) for rare in samples]
        negligible = NEGLIGIBLE * self.truth.origin / n
        weighty = [index for index, event in enumerate(events) if event.chance * event.excess > negligible]
        in_all = FOREIGN_RARE_DRAWS if self.runs_foreign_code else RARE_DRAWS_IN_ALL
        for index in weighty if fits_samples else []:
            draws = max(FEWEST_RARE_DRAWS, min(RARE_DRAWS, in_all // len(weighty)))
            with track_as_auxiliary():
                events[index] = self._with_cost(events[index], samples[index], n, draws)
        return events

    def _explore_coefficient_tail(self, n: int) -> dict[str, float]:
        """Estimate the tail index of the squared coefficient error from more fits than a small cell has.

        Nearly separated samples give it the index 1, and so an infinite mean, even where they are too rare to meet.
        """
        measures = [measure for measure in self.panel.measures if isinstance(measure, CoefficientError)]
        count = min(MAX_TAIL_FITS, TAIL_ENTRIES // (n * self.estimator.dim))
        may_separate = isinstance(self.estimator, Learner) and self.estimator.may_separate
        if not (measures and may_separate and not self.population_functions and count >= MIN_TAIL_FITS):
            return {}
        batches = []
        for start in range(0, count, MIN_TAIL_FITS):
            for sample in self.samples(self.sampler(n), start, min(start + MIN_TAIL_FITS, count)):
                fitted = self.panel.fitted_type(self._refit(sample), sample, None, self.truth, 0, sample.first)
                batches.append(measures[0].values(fitted))
            if start and np.isnan(np.concatenate(batches)).sum() > MAX_SEPARATED_TAIL_FITS:
                break
        values = np.concatenate(batches)
        values = np.sort(values[np.isfinite(values)])
        return {COEFFICIENT_TAIL: compute_hill_index(values[-TAIL_SIZE:])} if len(values) >= MIN_TAIL_FITS else {}

    def rare_samples(self, n: int) -> list[RareSample]:
        if not isinstance(self.estimator, Learner):
            return []
        return rare_samples(self.design, n, self.estimator.smallest_class)

    def _with_cost(self, at_worst: RareEvent, rare: RareSample, n: int, draws: int) -> RareEvent:
        sampler = sampler_for(rare.design, self.seed, n)
        batches = [self.outcomes(sample).columns for sample in self.samples(sampler, 0, draws)]
        columns = joined(batches)
        measures = {}
        for measure in self.panel.measures:
            finite = columns[measure.name][np.isfinite(columns[measure.name])]
            if len(finite):
                measures[measure.name] = float(finite.mean())
        # A failed fit is no part of a mean. If all failed, half of one is allowed for, at the worst cost.
        successes = columns[EXCESS][~np.isnan(columns[EXCESS])]
        return at_worst._replace(
            chance=at_worst.chance * ((len(successes) or 0.5) / draws),
            excess=float(successes.mean()) if len(successes) else at_worst.excess,
            controls={name: float(columns[name].mean()) for name in self.theory.control_means(n)},
            measures=measures,
        )
