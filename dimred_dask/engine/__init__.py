"""Fits candidates on folds, here or on the cluster, and remembers their predictions."""
