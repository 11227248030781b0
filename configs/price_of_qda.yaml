# yaml-language-server: $schema=excessrisk.schema.json
# The boundary is flat, so QDA's quadratic terms are pure noise. Its constant grows like p², and LDA's like p.
title: The price of QDA when LDA is right
seed: 7
sample_sizes: [100, 1000, 10000, 100000]
replicates: 4000
population: {dim: 2, separation: 2}
estimators: [lda, qda]
grid:
  population.dim: [1, 2, 5, 10]
