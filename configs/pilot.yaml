# yaml-language-server: $schema=excessrisk.schema.json
# The pilot's own predictors, with outcomes from a logistic model that is corrected for the pilot's optimism.
# pilot_synthetic.csv is synthetic: its 420 rows were simulated, and describe no real person. Like a real export, it
# has an identifier, a date, text levels, missing values and notes.
title: A risk model from a synthetic pilot
seed: 17
sample_sizes: [200, 500, 1500]
replicates: 2000
population: {model: pilot, file: pilot_synthetic.csv, label: outcome, positive: readmitted}
estimators: [logistic, lda]
measures: [auc, calibration_slope]
