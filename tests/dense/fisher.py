import numpy as np

from tests.dense.graph import d2, lists, scatter, signed, solve, total


def one_hot(y):
    return (y[:, None] == np.unique(y)) * 1.0


def pair_scatters(X, U, A):
    P, Q, n = U @ U.T, U / U.sum(axis=0) @ U.T, len(X)
    return scatter(X, (1 - P + A * P) / n - A * Q) / n, scatter(X, A * Q) / n


def scales(X, k, allowed=None):
    nearest = lists(X, k, allowed)[1]
    return np.sqrt(np.where(np.isfinite(nearest), nearest, 0).max(axis=1))


def affinity(X, s):
    product = np.outer(s, s)
    return np.where(product > 0, np.exp(-d2(X) / np.where(product > 0, product, 1)), 0)


def scaled(W, values, scaling):
    if scaling == "weighted":
        return W * np.sqrt(np.maximum(values, 0))
    return signed(np.linalg.qr(W)[0]) if scaling == "orthonormal" else W


def pca(X, y, n_components):
    return signed(np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:n_components].T)


def lda(X, y, n_components, reg=0.1, U=None):
    U = one_hot(y) if U is None else U
    X, U = X[U.any(axis=1)], U[U.any(axis=1)]
    return solve(*pair_scatters(X, U, 1.0), total(X), n_components, reg)[0]


def lfda(X, y, n_components, n_neighbors=7, reg=0.1, scaling="plain"):
    A = affinity(X, scales(X, n_neighbors, y[:, None] == y))
    return scaled(*solve(*pair_scatters(X, one_hot(y), A), total(X), n_components, reg), scaling)


def sflfda(
    X, y, n_components, n_neighbors=7, beta=0.03, scale_from="labelled", scaling="plain", U=None
):
    U = one_hot(y) if U is None else U
    known, C = U.any(axis=1), total(X) / len(X)
    s = scales(X, n_neighbors)[known] if scale_from == "all" else scales(X[known], n_neighbors)
    Sb, Sw = pair_scatters(X[known], U[known], affinity(X[known], s))
    ridge = np.trace(C) / np.linalg.matrix_rank(X - X.mean(axis=0)) * np.eye(len(C))
    blend = (1 - beta) * Sb + beta * C, (1 - beta) * Sw + beta * ridge
    return scaled(*solve(*blend, C, n_components, 0), scaling)
