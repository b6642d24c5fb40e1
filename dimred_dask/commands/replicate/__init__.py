"""The five papers' experiments, run on the search engine. Internal."""
