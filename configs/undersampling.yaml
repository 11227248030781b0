# yaml-language-server: $schema=excessrisk.schema.json
# Class 1 is one in ten, but training samples are balanced. A rule that takes its prior from such a sample
# tends to the wrong threshold. `prior: known` corrects the intercept and removes the floor.
title: Undersampling, with and without the prior correction
seed: 9
sample_sizes: [50, 200, 800, 3000]
precision: 0.003
population: {dim: 2, separation: 2, prior: 0.1}
sampling: balanced
estimators:
  - {method: logistic, prior: known, name: corrected}
  - {method: logistic, name: uncorrected}
