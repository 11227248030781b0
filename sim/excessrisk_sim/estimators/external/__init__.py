"""Estimators that are not ours: a scikit-learn classifier, or the user's own function."""
