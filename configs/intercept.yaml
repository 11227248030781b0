# yaml-language-server: $schema=excessrisk.schema.json
# The simplest check. The true score 2·x₁ gets an error of variance τ²/n in its intercept, here with τ = 2.
# The prediction is τ²·φ(d/2)/(4d), with d the separation.
title: An error in the intercept
seed: 1
sample_sizes: [20, 100, 1000, 10000]
replicates: 20000
population: {dim: 2, separation: 2}
estimators:
  - {method: gaussian_perturbation, name: intercept, cov: [4, 0, 0]}  # the diagonal, for (intercept, x₁, x₂)
