"""Searches, fits and models: the whole job, without Prefect."""
