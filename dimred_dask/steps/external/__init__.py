"""A user's own scikit-learn estimators as steps."""
