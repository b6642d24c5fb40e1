"""Filter scores: low-rank, Laplacian, sparse, variance, Fisher and random."""
