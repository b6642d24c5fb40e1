"""The methods: scikit-learn estimators, and the stages that they share."""
