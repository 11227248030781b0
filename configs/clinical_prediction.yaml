# yaml-language-server: $schema=excessrisk.schema.json
# A risk model with ten predictors, judged as clinical papers judge it. Maximum likelihood overfits a small sample, so
# its calibration slope is below 1. A penalty corrects much of that, and hardly changes the AUC.
title: Discrimination and calibration of a clinical risk model
seed: 13
sample_sizes: [200, 800]
replicates: 2000
population: {dim: 10, separation: 1}
estimators:
  - {method: logistic, name: maximum likelihood}
  - {method: logistic, name: Firth, firth: true}
  - {method: logistic, name: ridge, ridge: 5}
measures: [auc, brier, calibration_slope, calibration_intercept]
cases:  # an AUC of a needs a separation of √2·Φ⁻¹(a)
  - {name: "AUC 0.75, 20% events", population.separation: 0.9539, population.prior: 0.2}
  - {name: "AUC 0.75, 50% events", population.separation: 0.9539, population.prior: 0.5}
  - {name: "AUC 0.85, 20% events", population.separation: 1.4657, population.prior: 0.2}
  - {name: "AUC 0.85, 50% events", population.separation: 1.4657, population.prior: 0.5}
