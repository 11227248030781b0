# yaml-language-server: $schema=excessrisk.schema.json
# Efron (1975): the efficiency of logistic regression against LDA at equal priors, which is the same in any dimension.
title: Efron's efficiency of logistic regression
seed: 1975
sample_sizes: [500, 2000, 8000]
replicates: 2000
population: {dim: 2, separation: 2}
estimators: [lda, logistic]
grid:
  population.separation: [1, 1.5, 2, 2.5, 3, 3.5]
