"""Selectors by sparse regression: ISPCA, CSPCA, SPCA, UDFS and MCFS."""
