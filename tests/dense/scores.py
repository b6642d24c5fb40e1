"""Each function returns scores of which larger is better."""

import numpy as np
from scipy.linalg import eigh
from sklearn.linear_model import Lasso, lars_path

from tests.dense.graph import adjacency, d2, lists, scatter

DELTA = 1e-4


def norms(A):
    return np.linalg.norm(A, axis=1)


def variance(X, y):
    return X.var(axis=0)


def fisher(X, y):
    classes = [X[y == label] for label in np.unique(y)]
    between = sum(len(c) * (c.mean(axis=0) - X.mean(axis=0)) ** 2 for c in classes)
    return between / sum(len(c) * c.var(axis=0) for c in classes)


def heat(X, k):
    return adjacency(X, k) * np.exp(-d2(X) / (2 * np.sqrt(lists(X, k)[1]).mean() ** 2))


def laplacian(X, y, n_neighbors=5, metric="euclidean"):
    cosine = metric == "cosine"
    W = adjacency(X / norms(X)[:, None], n_neighbors) * 1.0 if cosine else heat(X, n_neighbors)
    d = W.sum(axis=1)
    return -np.diag(scatter(X, W)) / (d @ (X - d @ X / d.sum()) ** 2)


def srcfs(X, y, n_subspaces, n_partitions):
    D = X.shape[1]
    scores, length = np.zeros(D), -(-D // n_subspaces)
    for p in range(n_partitions):
        order = np.random.default_rng([0, p]).permutation(D)
        for run in np.split(order, range(length, D, length)):
            scores[run] += laplacian(X[:, run], y) / n_partitions
    return scores


def sparse(X, y, tau=0.1):
    U, R = X / norms(X)[:, None], []
    for i, u in enumerate(U):
        others = np.delete(U, i, axis=0).T
        lasso = Lasso(tau / len(u), fit_intercept=False, tol=1e-13, max_iter=10**6).fit(others, u)
        R.append(np.linalg.norm(X[i]) * (u - others @ lasso.coef_))
    return -np.mean(np.square(R), axis=0) / X.var(axis=0)


def low_rank_basis(X, lam, max_iter=500):
    """Return U with Z = U U', and the number of rounds."""
    X = X / np.sqrt((X**2).sum() / len(X))
    E, Y, mu, rounds = 0 * X, 0 * X, 2.5 / np.linalg.norm(X, 2) ** 2, 0
    while rounds < max_iter:
        rounds += 1
        U, s, Vt = np.linalg.svd(X - E + Y / mu, full_matrices=False)
        r = max(1, (s**2 > 2 / mu).sum())
        A = U[:, :r] * s[:r] @ Vt[:r]
        Q = X - A + Y / mu
        E = Q * np.maximum(0, 1 - lam / (mu * np.maximum(norms(Q), 1e-300)))[:, None]
        Y, mu = Y + mu * (X - A - E), min(1.1 * mu, 1e10)
        if np.linalg.norm(X - A - E) < 1e-7 * np.linalg.norm(X):
            break
    return U[:, :r], rounds


def lowrank(X, y, error_weight, theta=1):
    U = low_rank_basis(X, error_weight)[0]
    C = np.abs(U @ U.T) / norms(U)[:, None]
    C[theta / np.sqrt(len(X)) > C] = 0
    return -np.diag(scatter(X, (C + C.T) / 2)) / (len(X) * X.var(axis=0))


def cspca(X, y, alpha="auto", beta="auto", max_iter=100, tol=0):
    X, D = X - X.mean(axis=0), X.shape[1]
    auto = 0.25 * norms(X.T @ (X / norms(X)[:, None])).max()
    alpha, beta = (auto if p == "auto" else p for p in (alpha, beta))
    dx = DELTA * np.sqrt((X**2).sum() / len(X))
    W, Q, b, sigma, f = np.zeros((D, D)), np.eye(D), np.ones(D), np.ones(D), np.ones(D)
    for _ in range(max_iter):
        S = X.T @ (X / np.hypot(norms(X - X @ W), dx)[:, None])
        V = [
            np.linalg.solve(
                S + np.diag(alpha / b) + beta / f[k] * np.eye(D),
                S @ q + beta * (1 / f[k] - 1 / sigma[k]) * W @ q,
            )
            for k, q in enumerate(Q.T)
        ]
        W = np.transpose(V) @ Q.T
        b = np.hypot(norms(W), DELTA)
        _, s, Vt = np.linalg.svd(W)
        Q, sigma = Vt.T, np.hypot(s, DELTA)
        f = DELTA * 4 ** np.floor(np.log(sigma / DELTA) / np.log(4))
    return norms(W)


def spca(X, y, **settings):
    return cspca(X, y, beta=0, **settings)


def ispca(X, y, max_iter, tol=0):
    first = spca(X, y, max_iter=max_iter)
    kept = np.sort(np.argsort(-first)[: int(0.8 * len(first) + 0.5)])
    scores = first - 2 * first.max()
    scores[kept] = cspca(X[:, kept], y, max_iter=max_iter)
    return scores


def udfs(X, y, n_clusters, max_iter, tol=0, gamma=1, ridge=1):
    X, (n, D), k = X - X.mean(axis=0), X.shape, 5
    L, H = np.zeros((n, n)), np.eye(k + 1) - 1 / (k + 1)
    for i, near in enumerate(lists(X, k)[0]):
        patch = [i, *near]
        P = H @ X[patch]
        L[np.ix_(patch, patch)] += H @ np.linalg.inv(P @ P.T + ridge * np.eye(k + 1)) @ H
    rank, b = np.linalg.matrix_rank(X), np.ones(D)
    if D - rank > n_clusters:
        b = np.hypot(np.sqrt(1 - (np.linalg.svd(X)[2][:rank] ** 2).sum(axis=0)), DELTA)
    for _ in range(max_iter):
        W = np.linalg.eigh(X.T @ L @ X + np.diag(gamma / (2 * b)))[1][:, :n_clusters]
        b = np.hypot(norms(W), DELTA)
    return norms(W)


def mcfs(X, y, n_clusters, n_features_to_select, n_neighbors):
    W, scores = heat(X, n_neighbors), 0
    degrees = np.diag(W.sum(axis=1))
    for target in eigh(degrees - W, degrees)[1][:, 1 : n_clusters + 1].T:
        path = lars_path(X - X.mean(axis=0), 1e3 * (target - target.mean()), method="lasso")[2]
        enough = (np.abs(path) > 1e-12).sum(axis=0) >= min(n_features_to_select, len(X) - 2)
        scores = np.maximum(scores, np.abs(path[:, enough.argmax()]) / 1e3)
    return scores
