"""What all methods share: the estimator's interface, training sets and their stages, and routes."""
