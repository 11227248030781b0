# yaml-language-server: $schema=excessrisk.schema.json
# Correlated errors in the intercept and in the slope along the boundary. Their covariance costs nothing,
# because x₂ has mean 0 on the boundary. The prediction is 3·φ(d/2)/(2d).
title: Errors in the intercept and the slope
seed: 2
sample_sizes: [20, 100, 1000, 10000]
replicates: 20000
population: {dim: 2, separation: 2}
estimators:
  - method: gaussian_perturbation
    name: intercept and slope
    cov: [[4, 0, 1],
          [0, 0, 0],
          [1, 0, 2]]
