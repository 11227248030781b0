# yaml-language-server: $schema=excessrisk.schema.json
# Both rules are consistent for Gaussian classes with a common covariance. Logistic regression assumes less,
# and pays for that as the classes move apart.
title: LDA against logistic regression
seed: 1975
sample_sizes: [50, 200, 1000, 5000]
replicates: 4000
population: {dim: 2, separation: 2}
estimators: [lda, logistic]
grid:
  population.dim: [2, 10]
  population.separation: [1, 2, 3]
