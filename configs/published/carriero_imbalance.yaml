# yaml-language-server: $schema=../excessrisk.schema.json
# Carriero et al. (2024), scenario 5: balancing the classes before logistic regression ruins its calibration, and does
# not raise its AUC. The authors give medians, which are `q50` in measures.csv. It needs imbalanced-learn.
title: "Carriero et al.'s scenario 5: corrections for class imbalance"
seed: 2024
sample_sizes: [247]
replicates: 2000
population:
  dim: 8
  prior: 0.2
  class0:
    mean: 0
    cov: {blocks: [{size: 6, cov: {equicorrelated: 0.2}}]}
  class1:
    mean: 0.6043
    cov:  # 0.7 times that of class 0
      - [0.7, 0.14, 0.14, 0.14, 0.14, 0.14, 0, 0]
      - [0.14, 0.7, 0.14, 0.14, 0.14, 0.14, 0, 0]
      - [0.14, 0.14, 0.7, 0.14, 0.14, 0.14, 0, 0]
      - [0.14, 0.14, 0.14, 0.7, 0.14, 0.14, 0, 0]
      - [0.14, 0.14, 0.14, 0.14, 0.7, 0.14, 0, 0]
      - [0.14, 0.14, 0.14, 0.14, 0.14, 0.7, 0, 0]
      - [0, 0, 0, 0, 0, 0, 0.7, 0]
      - [0, 0, 0, 0, 0, 0, 0, 0.7]
measures: [auc, brier, calibration_intercept, calibration_slope]
estimators:
  - {method: logistic, name: uncorrected}
  - method: sklearn
    name: undersampling
    class: imblearn.pipeline.Pipeline
    params:
      steps:
        - [balance, {class: imblearn.under_sampling.RandomUnderSampler}]
        - &logistic [logistic, {class: sklearn.linear_model.LogisticRegression, params: {alpha: 0}}]
  - method: sklearn
    name: oversampling
    class: imblearn.pipeline.Pipeline
    params:
      steps: [[balance, {class: imblearn.over_sampling.RandomOverSampler}], *logistic]
  - method: sklearn
    name: SMOTE
    class: imblearn.pipeline.Pipeline
    params:
      steps: [[balance, {class: imblearn.over_sampling.SMOTE, params: {k_neighbors: 5}}], *logistic]
  - {method: python, name: even SMOTE, target: even_smote.py:fit}  # the variant that the authors ran
