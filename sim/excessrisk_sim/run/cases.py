"""From the settings of a case to its experiments."""

from excessrisk_sim.measures.panel import Panel
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.study.settings import Settings


def experiments_of(settings: Settings) -> dict[str, Experiment]:
    """By the estimator's name. They share the population, and all that is worked out from it."""
    family = settings.family
    population = settings.population.build()
    problem = Problem(population, settings.weights)
    design = settings.design_on(population)
    truth = family.truth(problem)
    measures = [family.measures[options.measure](options, truth) for options in settings.stored_measures]
    panel = Panel(truth, measures, settings.points, family.fitted)
    experiments = {}
    for method in settings.estimators:
        estimator = family.estimator(method, population.dim)(method, problem, design)
        experiments[method.name] = Experiment(estimator, panel, settings.seed, family.theory, settings.timeout)
    return experiments
