# yaml-language-server: $schema=excessrisk.schema.json
# The features are correlated, so naive Bayes tends to the wrong rule and has a floor. It has less to estimate,
# though, and leads while n is small. The report gives the n at which the curves cross.
title: Naive Bayes against logistic regression
seed: 8
sample_sizes: [15, 20, 30, 40, 60, 100, 300, 1000, 4000]
precision: 0.004
population:
  class0: {mean: [0, 0, 0, 0, 0, 0], cov: {ar1: 0.3}}
  class1: {mean: [1.5, 0.3, 1, 0.3, 1, 0.3], cov: {ar1: 0.3}}
estimators: [naive_bayes, logistic]
