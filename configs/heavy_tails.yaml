# yaml-language-server: $schema=excessrisk.schema.json
# As the tails grow heavier, LDA's covariance estimate suffers, and logistic regression overtakes it.
# With df ≤ 4, LDA has no finite constant: a rare outlier turns its boundary a long way.
title: LDA against logistic regression as tails get heavier
seed: 10
sample_sizes: [100, 400, 2000]
precision: 0.004
replicates: 40000  # the cap
population: {dim: 2, separation: 2, df: 10}
estimators: [lda, logistic]
grid:
  population.df: [30, 10, 6, 3]
