"""Kernel machines that need no grid search, as scikit-learn estimators."""
