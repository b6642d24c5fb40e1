"""Input and output: readers, the dataset store, preprocessing, and files of predictions."""
