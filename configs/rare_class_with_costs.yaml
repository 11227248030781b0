# yaml-language-server: $schema=excessrisk.schema.json
# One observation in twenty is of class 1, and missing it costs 19 false alarms.
# At n = 50, 8% of samples have no class 1 at all. They count in the mean like any other.
title: A rare class with unequal costs
seed: 5
sample_sizes: [50, 200, 1000, 3000, 10000]
replicates: 4000
population: {dim: 5, separation: 2, prior: 0.05}
weight: 19
estimators:
  - lda
  - {method: lda, prior: known, name: lda_known_prior}
  - logistic
