"""The features of an input: their names, their duplicates, and finding them in new data."""
