"""The page of a plan, for a reader who is writing a protocol. It speaks of prevalence and events."""

import base64
import io
import math
import re
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_analysis.planning import pilot_range, profiles
from excessrisk_analysis.planning.plans import Plan
from excessrisk_analysis.report import html
from excessrisk_analysis.report.figures.planned import planned
from excessrisk_analysis.report.figures.style import house_style, show_text_as_typed
from excessrisk_analysis.report.page import PIXELS_PER_INCH, PNG_DPI
from excessrisk_analysis.wording import listing, setting
from excessrisk_sim import __version__
from excessrisk_sim.estimators.base import RunsForeignCode
from excessrisk_sim.measures.auc import compute_bayes_auc
from excessrisk_sim.measures.calibration import CalibrationSlope
from excessrisk_sim.populations.base import PopulationOptions
from excessrisk_sim.populations.pilot.options import PilotPopulation
from excessrisk_sim.populations.problem import costs_in_words

MOST_FIGURES = 12
USUAL_DIVISOR = re.compile("(,| and) the unbiased divisor")
EXAMPLE_ODDS_RATIO = 4  # of a high predicted risk against the prevalence, in the explanation of a slope
PLAIN_DEFINITIONS = {
    "auc": "the chance that someone with the event is given a higher risk than someone without it",
    "calibration_slope": "1 if predicted risks vary as much as they should, and below 1 if they are too extreme",
    "calibration_intercept": "0 if predicted risks are right on average, and below 0 if they are too high",
    "sensitivity": "the proportion of events that the rule predicts",
    "specificity": "the proportion of non-events that the rule predicts",
    "ppv": "the chance of the event where the rule predicts it",
    "npv": "the chance of no event where the rule predicts none",
}
PILOT_MODELS = {
    "logistic": "with its own predictor values, and outcomes that follow a logistic model corrected for optimism",
    "gaussian": "with predictors that are Gaussian in each outcome group",
    "rows": "whose own rows were resampled",
}


class _Section(NamedTuple):
    heading: str
    answer: str
    sentence: str  # for the protocol; empty if there must be none
    explanations: list[str]
    cautions: list[str]
    assumptions: dict[str, str]
    png: str = ""  # in base 64
    width: int = 0
    caption: str = ""


def page(title: str, plans: dict[str, Plan]) -> bytes:
    """`plans` are by their headings."""
    sections: list[_Section] = []
    for heading, plan in plans.items():
        section = _Section(heading, _answer(plan), sentence(plan), _explain(plan), plan.remarks, _assumptions(plan))
        sections.append(_with_figure(section, plan) if len(sections) < MOST_FIGURES else section)
    first = next(iter(plans.values()))
    target = first.asked.in_words(first.curve.quantity.title)
    return html.render("plan.html", title=f"Sample size: {title}", target=target, sections=sections, most=MOST_FIGURES)


def _with_figure(section: _Section, plan: Plan) -> _Section:
    spreads = profiles.about_answer(plan)
    if not any(math.isfinite(each.quantiles[1]) for each in spreads):
        return section
    check = profiles.against_rows(plan)
    png = io.BytesIO()
    with house_style():
        plot = planned(plan, spreads, check if check and check.rows else None)
        show_text_as_typed([plot.figure])
        plot.figure.savefig(png, format="png", dpi=PNG_DPI)
    width = round(1.2 * PIXELS_PER_INCH * plot.figure.get_figwidth())
    return section._replace(png=base64.b64encode(png.getvalue()).decode(), width=width, caption=plot.caption)


def _answer(plan: Plan) -> str:
    if plan.needs_no_data:
        return "This target needs no data, so it cannot justify a sample size."
    if plan.answer is None:
        return "No sample size was found that meets the target."
    return f"n = {plan.answer.n:,}, with about {_events(plan)}."


def _has_two_classes(plan: Plan) -> bool:
    return plan.curve.settings.population.class_count == 2


def _events(plan: Plan) -> str:
    if plan.answer and not _has_two_classes(plan):
        return f"{plan.answer.n * min(plan.curve.experiment.design.shares):,.0f} in the rarest class"
    return "1 event" if round(plan.events) == 1 else f"{plan.events:,.0f} events"


def sentence(plan: Plan) -> str:
    if plan.answer is None or plan.needs_no_data:
        return ""
    experiment = plan.curve.experiment
    target = plan.asked
    dim = experiment.estimator.dim
    method = experiment.name if isinstance(experiment.estimator, RunsForeignCode) else _method(plan)
    noun = "predictor parameter" if isinstance(plan.curve.settings.population, PilotPopulation) else "predictor"
    model = f"{method}, fitted to {dim:,} {noun}{'' if dim == 1 else 's'},"
    title = plan.curve.quantity.title
    goal = f"ensures that the {title} of {model} is {target.bounds_in_words()} on average"
    if target.assurance is not None:
        chance = f"a probability of {setting(100.0 * target.assurance)}%"
        goal = f"gives {chance} that the {title} of {model} is {target.bounds_in_words()}"
    error = f"; 95% interval for the Monte Carlo error, {plan.answer.low:,} to {plan.answer.high:,}"
    return (
        f"Assuming {_premises(plan)}, a sample size of {plan.answer.n:,}, with about {_events(plan)}, {goal} "
        f"(by simulation with excessrisk {__version__}{error if plan.has_interval else ''})."
        f"{_training(plan)}{_over_the_pilot(plan)}"
    )


def _training(plan: Plan) -> str:
    """The answer rests on it, so a protocol must state it."""
    settings = plan.curve.settings
    return f" {_in_their_words(settings.training.describe(settings.population))}".rstrip() if settings.training else ""


def _method(plan: Plan) -> str:
    """Its options count only where they are not the usual ones."""
    options = plan.curve.experiment.estimator.options
    is_plain = options.model_dump(exclude_defaults=True).keys() <= {"method", "name"}
    return options.title if is_plain else _in_their_words(USUAL_DIVISOR.sub("", options.describe()))


def _premises(plan: Plan) -> str:
    population = plan.curve.settings.population
    truth = plan.curve.experiment.truth
    if not _has_two_classes(plan):
        return f"{population.class_count} classes with {_prevalences(plan)}"
    premises = f"a prevalence of {truth.problem.population.prior:.3g}"
    if truth.has_posterior:
        best = compute_bayes_auc(truth)
        premises += f" and an AUC of {best:.3g} for the best possible model"
    if isinstance(population, PilotPopulation):
        source = "from" if population.given_prior is None else "with the predictors' distribution in each group from"
        premises += f" ({source} a pilot sample of {sum(population.counts):,} with {population.counts[1]:,} events"
        if population.contents.dropped_row_count:
            premises += f" after excluding {population.contents.dropped_row_count:,} with missing values"
        premises += f", {PILOT_MODELS[population.use]})"
    return premises


def _prevalences(plan: Plan) -> str:
    return f"the prevalences {listing(f'{prior:.3g}' for prior in plan.curve.experiment.problem.population.priors)}"


def _over_the_pilot(plan: Plan) -> str:
    if plan.pilot is None or plan.modelled_pilot is None:
        return ""
    low, high = (plan.modelled_pilot.with_strength(strength).best_auc for strength in plan.pilot.strengths)
    interval = f"Over the pilot's {pilot_range.LEVEL:.0%} confidence interval for that AUC, {low:.3g} to {high:.3g}"
    if plan.pilot.high is None:
        return f" {interval}, the sample size needed is {plan.pilot.low:,} at least, and in part of it none suffices."
    return f" {interval}, the sample size needed ranges from {plan.pilot.low:,} to {plan.pilot.high:,}."


def _explain(plan: Plan) -> list[str]:
    """Return plain statements of what the answer means and how far it can be trusted."""
    explanations = []
    if plan.curve.quantity.kind is CalibrationSlope:
        prevalence = plan.curve.experiment.problem.population.prior
        explanations += [_explain_slope(slope, prevalence) for slope in plan.asked.bounds if 0 < slope != 1]
    if plan.n_riley:
        explanations.append(
            f"For comparison, the criteria of Riley et al. (pmsampsize) ask for at least {plan.n_riley:,} for a "
            "logistic regression. They limit overfitting on average, and do not depend on this target."
        )
    if plan.pilot:
        low = plan.pilot.low
        needed = (
            f"from {low:,} to {plan.pilot.high:,}" if plan.pilot.high else f"{low:,} or more, and may be out of reach"
        )
        explanations.append(
            f"The pilot leaves the predictors' strength uncertain. Allowing for that, the size needed is {needed}."
        )
    return explanations


def _explain_slope(slope: float, prevalence: float) -> str:
    # logit(true risk) = logit(prevalence) + slope·(logit(predicted risk) − logit(prevalence))
    shift = math.log(EXAMPLE_ODDS_RATIO) * (1 if prevalence <= 0.5 else -1)
    predicted, actual = special.expit(special.logit(prevalence) + np.array([shift, slope * shift]))
    meaning = "too extreme: high risks are overstated and low risks understated" if slope < 1 else "too moderate"
    return (
        f"A calibration slope of {setting(slope)} means that predicted risks are {meaning}. For example, among those "
        f"who are given a risk of {100 * predicted:.2g}%, about {100 * actual:.2g}% have the event."
    )


def _describe_population(population: PopulationOptions) -> dict[str, str]:
    if isinstance(population, PilotPopulation):
        return {"Pilot": population.describe_data(), "Population": population.describe_model()}
    return {"Population": _in_their_words(population.describe())}


def _assumptions(plan: Plan) -> dict[str, str]:
    settings = plan.curve.settings
    experiment = plan.curve.experiment
    quantity = plan.curve.quantity
    found = {
        **_describe_population(settings.population),
        **_prevalence_and_costs(plan),
        "Predictor parameters": f"{experiment.estimator.dim:,}",
        "Sampling": _in_their_words(f"Samples are drawn {experiment.design.phrase}.") + _training(plan),
        "Model": f"{_method(plan)}.",
    }
    if quantity.kind:
        meaning = quantity.kind.definition
        if quantity.follows_excess and not quantity.offset and experiment.truth.has_posterior:
            meaning += ", less that of the best possible rule"
        found["Measure"] = f"The {quantity.title} is {PLAIN_DEFINITIONS.get(quantity.kind.key, meaning)}."
    for name, value in ("Best possible model", quantity.best.value), ("With no data", quantity.trivial):
        if math.isfinite(value):
            found[name] = f"The {quantity.title} is {value:.4g}."
    return found


def _prevalence_and_costs(plan: Plan) -> dict[str, str]:
    problem = plan.curve.experiment.problem
    if not _has_two_classes(plan):
        costs = costs_in_words(problem.weights)
        return {"Prevalence": f"The classes have {_prevalences(plan)}.", "Decisions": f"{costs.capitalize()}."}
    return {
        "Prevalence": f"{100 * problem.population.prior:.3g}% have the event.",
        "Decisions": (
            f"A missed event costs {setting(problem.weight)} against 1 for a false alarm, so the best rule acts where "
            f"the probability of an event is above {1 / (1 + problem.weight):.3g}."
        ),
    }


def _in_their_words(text: str) -> str:
    return re.sub(r"\bprior\b( of class 1)?", "prevalence", text)
