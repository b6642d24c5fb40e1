"""Checks for leakage: replicates, batch effects, library size, and copies of the label."""
