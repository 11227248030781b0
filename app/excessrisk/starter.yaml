# yaml-language-server: $schema=excessrisk.schema.json
# Run this study with `excessrisk run FILE`, then open the report.html that it names.
title: LDA against logistic regression
seed: 1

# Total training sizes: a list, or {from: 50, to: 5000, count: 5}.
sample_sizes: [50, 200, 1000, 5000]
# Draws for each estimator and size. Or give `precision: 0.005` to stop at that relative standard error.
replicates: 10000

# Two Gaussian classes with identity covariance, and means `separation` apart. `prior` is P(Y = 1).
population: {dim: 2, separation: 2, prior: 0.5}
# In full, each class is Gaussian, student_t or a mixture:
# population:
#   class0: {mean: [0, 0], cov: {ar1: 0.5}}
#   class1: {family: student_t, df: 10, mean: [2, 1], scale: [1, 4]}

weight: 1          # the cost of missing class 1; a false alarm costs 1
sampling: mixture  # or stratified, or balanced

# Also: qda, naive_bayes, fixed, gaussian_perturbation, rare_perturbation, sklearn, python.
estimators:
  - lda
  - logistic
  # - {method: logistic, ridge: 1, name: ridge}
  # - {method: sklearn, name: kNN, class: sklearn.neighbors.KNeighborsClassifier}

# What to report besides the risk:
# measures: [auc, brier, calibration_slope, cv_error]

# Repeat the study for every combination of these values:
# grid:
#   population.dim: [2, 10]
