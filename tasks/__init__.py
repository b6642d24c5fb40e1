"""Prefect tasks: the named steps of a flow. Internal."""
