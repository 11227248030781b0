"""The search by simulation for the n beyond which a target stays met."""

import bisect
import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from excessrisk_analysis.measure_means import defined
from excessrisk_analysis.planning import sawtooth
from excessrisk_analysis.planning.curve import FEWEST, Curve, Draws, NoAnswer, falling_from
from excessrisk_analysis.planning.target import Target
from excessrisk_sim.measures.undefined import EXPLANATIONS, UndefinedCause
from excessrisk_sim.numerics.montecarlo import Estimate

# Rough seconds to spend on one n
GLANCE = 0.03  # while searching
FIRST_LOOK = 0.15  # while placing the answer
LONGEST_LOOK = 3.0
LONGEST_FOREIGN_LOOK = 1.0  # its pace is a guess, and often far too quick
NOISY_INITIAL_SECONDS = 3.0  # where each replicate needs many test points
NOISY_MAX_SECONDS = 15.0
GLANCES = 12  # in a usual search

PRECISION = 0.01  # the standard error to reach, as a share of n
SPARE = 1.4  # times the replicates that should reach it
FEWEST_IN_TAIL = 10  # replicates on the rarer side of an assurance
LEVEL_FROM = 2000  # the least n at which an unknown limit is inferred from a level curve
DESCENT = 1.25  # the ratio of one n to the next, on the way down
BRACKET = 1.05  # bisection stops at this ratio of its ends
WIDENINGS = 1.04 ** (2.0 ** np.arange(7))  # of the bracket, each the square of the last
WIDEST_LAST_BRACKET = 1.25  # on either side of the answer; the curve must be nearly straight within it
RESOLUTION = 0.005  # of n; a narrower tooth is not looked into
ROUNDING = 1e-9  # must not lift a crossing at a whole n to the next
HOPELESS = 1e100  # the shortfall of a mean that is infinite or undefined
Z = 1.96
CLEARLY = 3  # standard errors

# Ratios of the variance of the test points' noise to that between fits, under an assurance.
MAX_NOISE = 0.5  # with more, the points are increased
MAX_PILOT_NOISE = 1.0  # a pilot has no more rows to add
MAX_POINT_FACTOR = 8

MAX_FAILING_DOUBLINGS = 5  # of n, while every fit fails
SMALL_SAMPLE_CAUSES = (
    UndefinedCause.fallback_rule,
    UndefinedCause.constant_prediction,
    UndefinedCause.class_never_predicted,
)


class Answer(NamedTuple):
    """A size and the 95% interval of its Monte Carlo error."""

    low: int
    n: int
    high: int

    @property
    def relative_error(self) -> float:
        """An interval of whole numbers is up to one wider than the error alone would make it."""
        return max(self.high - self.low - 1, 0) / (2 * Z * self.n)


class Point(NamedTuple):
    """How far the target is from being met at one n. The standard error is NaN if none can be given."""

    n: int
    shortfall: float  # in the units of the measure, or with an assurance in probability; it is met up to 0
    se: float
    distance: Estimate  # of the mean or the assured quantile from the bounds, in the units of the measure
    typical: float  # the mean, or with an assurance the median
    undefined: float  # the share of the draws
    fallback_draws: float
    noise: float
    failure_rate: float
    error: str
    undefined_cause: UndefinedCause | None

    def shifted(self, errors: float) -> float:
        return self.shortfall + errors * float(np.nan_to_num(self.se))


class Search:
    """Finds the n beyond which the target stays met, by coming down from a size where the curve only improves.

    Under fixed class sizes the curve is a sawtooth, so a size meets the target only if the teeth just beyond it do too.
    """

    def __init__(self, curve: Curve, target: Target, knows_limit: bool, glance: float = GLANCE) -> None:
        self.curve = curve
        self.target = target
        self.lacks_error = False
        self.last_point: Point | None = None  # the largest size that was found not to meet the target
        self._is_noisy = False
        self._design = curve.experiment.design
        self._knows_limit = knows_limit
        self._glance = glance
        self._initial_seconds = FIRST_LOOK * glance / GLANCE
        self._look = self._initial_seconds
        self._points: dict[tuple[int, int], Point] = {}

    def expected_seconds(self, guess: int) -> float:
        n = 2 * self._start(guess)
        counts = GLANCES * self._count(n, self._glance) + 4 * self._count(n, self._look)
        return (counts + 2 * self._count(n, self._longest_look)) * self.curve.seconds_each(n)

    def run(self, guess: int, refine: bool = True) -> Answer:
        if max(guess, self.curve.smallest) > self.curve.largest:
            raise NoAnswer("That n is too large to simulate here.")
        high = self._double_until_met(self._start(guess))
        while high != self.curve.smallest:
            low = self._next_below(high)
            if not self._met(low):
                answer = self._place(*self._bisect(low, high))
                if self.target.assurance is not None:
                    answer = self._reduce_noise(answer)
                return self._refined(answer) if refine else answer
            high = low
        return Answer(high, high, high)

    def near(self, n: int) -> Point:
        """Return the point at n, with as many replicates as a search's first placement has."""
        return self._measure(n, self._initial_seconds)

    def _start(self, guess: int) -> int:
        return min(max(guess, falling_from(self.curve.experiment), self.curve.smallest), self.curve.largest)

    def _double_until_met(self, n: int) -> int:
        passed: list[Point] = []
        here = self._worst(n, self._glance)
        while here.shortfall > 0:
            self.last_point = here
            self._require_values(here, is_last=n == self.curve.largest, doubling_count=len(passed))
            self._require_test_rows(here, passed)
            if n == self.curve.largest:
                raise NoAnswer(
                    f"The target was not met up to n = {n:,}, the largest that can be simulated here, "
                    f"where {self._typical_in_words(here)}."
                )
            if n >= LEVEL_FROM and self._levels_off(passed, here):
                raise NoAnswer(
                    f"The target cannot be met: the curve levels off, and by n = {n:,} {self._typical_in_words(here)}. "
                    "Choose a target that this value meets."
                )
            passed.append(here)
            n = min(2 * n, self.curve.largest)
            here = self._worst(n, self._glance)
        return n

    def _require_values(self, point: Point, is_last: bool, doubling_count: int) -> None:
        """Give up where no fit has a value, unless a larger n may change that."""
        if point.undefined < 1:
            return
        if point.failure_rate + point.fallback_draws >= 1 and point.error:
            if is_last or doubling_count >= MAX_FAILING_DOUBLINGS:
                raise NoAnswer(f"Every fit failed, up to n = {point.n:,}: {point.error}")
            return
        may_change = point.fallback_draws == 1 or point.undefined_cause in SMALL_SAMPLE_CAUSES
        if (is_last or not may_change) and not (is_last and self.curve.has_finite_population):
            explanation = EXPLANATIONS[point.undefined_cause or UndefinedCause.unknown]
            raise NoAnswer(f"The {self.curve.quantity.title} is undefined at n = {point.n:,}, because {explanation}.")

    def _require_test_rows(self, point: Point, passed: list[Point]) -> None:
        """Give up where a pilot has too few rows left to evaluate a fit on."""
        if not self.curve.has_finite_population:
            return
        is_too_noisy = self.target.assurance is not None and point.noise > MAX_PILOT_NOISE
        if is_too_noisy or (point.n == self.curve.largest and point.undefined == 1):
            unmet = f"The target was not met up to n = {passed[-1].n:,}. " if passed else ""
            purpose = " for an assurance, since their noise hides the spread between fits" if is_too_noisy else ""
            raise NoAnswer(
                f"{unmet}At n = {point.n:,}, too few rows of the pilot are left{purpose}. Plan from a model of the "
                "pilot instead of `use: rows`."
            )

    def _reduce_noise(self, answer: Answer) -> Answer:
        """Place the answer again with more test points, if their noise is large beside the spread between fits."""
        point = self._measure(answer.n, self._look)
        self._require_test_rows(point, [])
        if point.noise <= MAX_NOISE or self.curve.has_finite_population:
            return answer
        self.curve.increase_points(answer.n, min(point.noise / MAX_NOISE, MAX_POINT_FACTOR))
        self._points.clear()
        self._is_noisy = True
        self._look = NOISY_INITIAL_SECONDS
        low = max(int(answer.n / WIDEST_LAST_BRACKET), self.curve.smallest)
        return self._place(low, min(math.ceil(answer.n * WIDEST_LAST_BRACKET), self.curve.largest))

    def _typical_in_words(self, point: Point) -> str:
        statistic = "mean" if self.target.assurance is None else "median"
        return f"the {statistic} {self.curve.quantity.title} is {point.typical:.3g}"

    def _levels_off(self, passed: list[Point], here: Point) -> bool:
        """Whether a limit that theory does not know lies outside the bounds."""
        if self._knows_limit or len(passed) < 2 or passed[-2].undefined == 1:
            return False
        # Even at a rate of 1/√n, what is left to gain is no more than the last fourfold of n has gained.
        earlier = passed[-2].distance
        gained = abs(earlier.value - here.distance.value) + Z * math.hypot(earlier.se, here.distance.se)
        return here.distance.value - 2 * gained > 0

    def _next_below(self, n: int) -> int:
        """No step passes over a peak. The curve peaks sharply where a covariance estimate first has full rank."""
        dim = self._design.population.dim
        peaks = [dim + len(self._design.shares)] + [round((dim + 1) / share) for share in self._design.shares]
        highest_peak = max((peak for peak in peaks if peak < n), default=0)
        return int(max(int(n / DESCENT), self.curve.smallest, highest_peak))

    def _bisect(self, low: int, high: int) -> tuple[int, int]:
        while high > max(low + 1, BRACKET * low):
            middle = (low + high) // 2
            if self._met(middle):
                high = middle
            else:
                low = middle
        return low, high

    @property
    def _longest_look(self) -> float:
        if self._is_noisy:
            return NOISY_MAX_SECONDS
        return LONGEST_FOREIGN_LOOK if self.curve.experiment.runs_foreign_code else LONGEST_LOOK

    def _refined(self, answer: Answer) -> Answer:
        """With more replicates on either side of the answer, until it is precise enough or they cost too much."""
        while answer.relative_error > PRECISION and not self.lacks_error:
            count = self._count(answer.n, self._look)
            wanted = SPARE * count * (answer.relative_error / PRECISION) ** 2
            growth = min(wanted, self._count(answer.n, self._longest_look)) / count
            if growth < SPARE:
                break
            self._look = min(growth * max(self._look, count * self.curve.seconds_each(answer.n)), self._longest_look)
            reach = min(1 + answer.relative_error * (Z + CLEARLY / math.sqrt(growth)), WIDEST_LAST_BRACKET)
            low = max(int(answer.n / reach), self.curve.smallest)
            answer = self._place(low, min(math.ceil(answer.n * reach), self.curve.largest))
        return answer

    def _place(self, low: int, high: int) -> Answer:
        """Widen the bracket until each end is clearly on its side, and interpolate within it."""
        sizes = {low, high}
        for step in WIDENINGS:
            if self._shortfall(low, -Z) <= 0 and low > self.curve.smallest:
                low = max(int(low / step), self.curve.smallest)
            if self._shortfall(high, Z) > 0 and high < self.curve.largest:
                high = min(math.ceil(high * step), self.curve.largest)
            sizes |= {low, high}
        self.lacks_error = any(math.isnan(self._worst(n, self._look).se) for n in sizes)
        errors = Z * self._averaging(low, high) if len(sizes) == 2 else Z
        first = self._crossing(sorted(sizes), -errors)
        middle = self._crossing(sorted(sizes), 0)
        last = self._crossing(sorted(sizes), errors)
        return Answer(low=min(first, middle), n=middle, high=max(middle, last))

    def _averaging(self, low: int, high: int) -> float:
        """The ends have independent errors, so the line between them is surer than either. This is by how much."""
        before = self._worst(low, self._look)
        after = self._worst(high, self._look)
        parts = np.abs([after.shortfall * before.se, before.shortfall * after.se])
        is_smooth = sawtooth.width(self._design) < RESOLUTION * low or self._design.share_variance != 0
        if self.curve.quantity.shared_error or self._is_noisy or not is_smooth or not parts.sum() > 0:
            return 1.0
        return float(np.hypot(*parts) / parts.sum())

    def _crossing(self, sizes: list[int], shift: float) -> int:
        """Where the shortfall, moved by `shift` standard errors, falls through 0 for the last time."""
        if self._shortfall(sizes[-1], shift) > 0:
            raise NoAnswer(f"The curve is too close to the target near n = {sizes[-1]:,} to place the crossing.")
        for low, high in reversed(list(pairwise(sizes))):
            before = self._worst(low, self._look, shift)
            after = self._worst(high, self._look, shift)
            above = before.shifted(shift)
            below = after.shifted(shift)
            if above > 0:
                # The curve is nearly linear in 1/n.
                crossing = 1 / (1 / before.n + (1 / after.n - 1 / before.n) * above / (above - below))
                return self._within_tooth(before.n + 1, min(math.ceil(crossing - ROUNDING), high), shift)
        return sizes[0]

    def _within_tooth(self, least: int, enough: int, shift: float) -> int:
        """The line through the tips of the teeth crosses up to a tooth later than the curve itself."""
        tooth = sawtooth.width(self._design)
        if tooth < RESOLUTION * enough:
            return max(least, enough)
        sizes = range(max(least, enough - tooth + 1), enough)
        return sizes.start + bisect.bisect(sizes, False, key=lambda n: self._shortfall(n, shift) <= 0)

    def _met(self, n: int) -> bool:
        return self._worst(n, self._glance).shortfall <= 0

    def _shortfall(self, n: int, shift: float) -> float:
        return self._worst(n, self._look, shift).shifted(shift)

    def _worst(self, n: int, seconds: float, shift: float = 0.0) -> Point:
        """The worst point of the curve from n on, if it improves but for the rounding of the class sizes."""
        sizes = [size for size in sawtooth.extremes(self._design, n) if size <= max(self.curve.largest, n)]
        if len(sizes) > 1:
            glances = [self._measure(size, self._glance) for size in sizes]
            clearly_reached = max(point.shifted(-CLEARLY) for point in glances)
            sizes = [point.n for point in glances if point.shifted(CLEARLY) >= clearly_reached]
        return max((self._measure(size, seconds) for size in sizes), key=lambda point: point.shifted(shift))

    def _count(self, n: int, seconds: float) -> int:
        assurance = self.target.assurance
        fewest = FEWEST if assurance is None else max(FEWEST, FEWEST_IN_TAIL / min(assurance, 1 - assurance))
        return self.curve.affordable(n, seconds, fewest)

    def _measure(self, n: int, seconds: float) -> Point:
        count = self._count(n, seconds)
        if (n, count) not in self._points:
            self._points[n, count] = self._point(n, self.curve.draws(n, count))
        return self._points[n, count]

    def _point(self, n: int, draws: Draws) -> Point:
        shared_error = self.curve.quantity.shared_error
        undefined = draws.share(np.isnan(draws.values))
        diagnostics = (
            undefined,
            draws.fallback_draws,
            draws.noise,
            draws.failure_rate,
            draws.error,
            draws.undefined_cause,
        )
        if self.target.assurance is None:
            shortfall = min(float(self.target.distance(draws.mean.value)), HOPELESS)
            se = 0.0 if shortfall == HOPELESS else math.hypot(draws.mean.se, shared_error)
            return Point(n, shortfall, se, Estimate(shortfall, se), draws.mean.value, *diagnostics)
        assurance = self.target.assurance
        distances = self.target.distance(draws.values).clip(max=HOPELESS)
        binomial = 0.0 if draws.probabilities is not None else math.sqrt(assurance * (1 - assurance) / len(distances))
        in_doubt = draws.share(np.abs(distances) < math.hypot(shared_error, draws.noise_error))
        # Woodruff's (1952) interval: the quantiles at the ends of the binomial interval for the level.
        low, middle, high = (draws.quantile(distances, assurance + side * Z * binomial) for side in (-1, 0, 1))
        shortfall = assurance - draws.share(distances <= 0)
        distance = Estimate(middle, math.hypot((high - low) / (2 * Z), draws.noise_error))
        median = float(np.median(defined(draws.values))) if undefined < 1 else math.nan
        return Point(n, shortfall, math.hypot(binomial, in_doubt / 2), distance, median, *diagnostics)
