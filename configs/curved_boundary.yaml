# yaml-language-server: $schema=excessrisk.schema.json
# Unequal diagonal covariances give a curved boundary, on which both rules are consistent.
# QDA also estimates correlations that are 0, and pays for them.
title: QDA and naive Bayes on a curved boundary
seed: 6
sample_sizes: [20, 100, 1000, 10000]
replicates: 10000
population:
  prior: 0.4
  class0: {mean: [0, 0]}
  class1: {mean: [1, 1.5], cov: [3, 0.5]}
estimators: [naive_bayes, qda]
