"""The coverage benchmark for the k-means scores, whose truth is k-means on 4,000 fresh samples."""

from benchmarks.coverage import rows_for
from benchmarks.measure import Row


def run(tiny: bool) -> list[Row]:
    return rows_for(["kmeans_accuracy", "kmeans_nmi"], 1, 1 if tiny else 100)
