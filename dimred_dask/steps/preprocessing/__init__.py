"""Preprocessing steps, and which of them a data set's values call for."""
