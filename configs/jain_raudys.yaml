# yaml-language-server: $schema=excessrisk.schema.json
# Jain and Raudys (1992): LDA's expected error over the Bayes error, in dimension 50 with a Bayes error of 0.03.
# That ratio is 1 + mean_excess/bayes_risk. The last two sizes are here to show the limit.
title: The Jain and Raudys table
seed: 1992
sample_sizes: [60, 200, 500, 2000, 10000, 50000]
replicates: 10000
population: {dim: 50, separation: 3.761587216302502}  # −2·Φ⁻¹(0.03)
sampling: stratified
estimators: [lda]
