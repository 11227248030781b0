# yaml-language-server: $schema=excessrisk.schema.json
# With p = 40, plain LDA is worst near n = p, where the pooled covariance first has full rank. Below that it uses
# the pseudo-inverse. Shrinking the covariance towards its diagonal removes the peak.
title: Through p = n, with and without shrinkage
seed: 11
sample_sizes: [10, 20, 30, 36, 42, 48, 60, 80, 160, 400, 2000, 20000]
replicates: 4000
population: {dim: 40, separation: 3}
sampling: stratified
estimators:
  - lda
  - {method: lda, shrinkage: 0.5, name: shrunk}
