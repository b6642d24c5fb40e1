"""`GridSearch`: the search engine behind scikit-learn's interface."""
