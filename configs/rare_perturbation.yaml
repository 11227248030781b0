# yaml-language-server: $schema=excessrisk.schema.json
# The counterexample. The slope of x₂ is wrong by ±size, each with probability 1/(n·size²), and otherwise exact.
# Its variance is 2/n at every size, so the prediction stays put while the true value falls to 0.
# At n = 10⁸ plain sampling never sees the event; scaled_excess comes from the known law.
title: A rare, large error breaks the prediction
seed: 3
sample_sizes: [100, 10000, 1e6, 1e8]
replicates: 20000
population: {dim: 2, separation: 2}
estimators:
  - {method: rare_perturbation, name: rare, direction: [0, 0, 1], size: 1}
grid:
  estimators.rare.size: [0.5, 1, 2, 3, 5, 10]
