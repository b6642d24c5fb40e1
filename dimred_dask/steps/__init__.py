"""What a candidate is made of: preprocessing, reducers, classifiers, a user's estimators."""
