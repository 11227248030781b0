"""Logistic regression: the estimator, its likelihood and search, and its large-sample theory."""
