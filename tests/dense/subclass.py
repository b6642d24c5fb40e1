import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from tests.dense.graph import d2, signed, solve, total


def entropy(rows, parts):
    p = np.bincount(parts) / len(parts)
    return -(p * np.log2(p)).sum() / len(p)


def closeness(rows, parts):
    means = np.array([rows[parts == j].mean(axis=0) for j in np.unique(parts)])
    return -((means - rows.mean(axis=0)) ** 2).sum() / len(means)


def subclasses(X, y, max_subclasses, criterion=entropy):
    sub = np.zeros(len(X), dtype=int)
    for label in np.unique(y):
        rows = X[y == label]
        top = min(max_subclasses, len(rows) - 1, len(np.unique(rows, axis=0)))
        if top >= 2:
            cuts = [cut_tree(linkage(rows, "ward"), k).ravel() for k in range(2, top + 1)]
            sub[y == label] = min(cuts, key=lambda parts: round(criterion(rows, parts), 12))
    return sub


def scatters(X, y, sub, variant):
    X, n = X - X.mean(axis=0), len(X)
    Sw, Sb, Sw_sub, Sb_sub = np.zeros((4, X.shape[1], X.shape[1]))
    for label in np.unique(y):
        rows = X[y == label]
        m, share = rows.mean(axis=0), len(rows) / n
        Sw += total(rows) / n
        Sb += share * np.outer(m, m)
        for j in np.unique(sub[y == label]):
            part = rows[sub[y == label] == j]
            mj = part.mean(axis=0)
            Sw_sub += share * np.outer(mj - m, mj - m) + total(part)
            Sb_sub += share * np.outer(mj, mj)
    return {1: (Sw, Sb_sub), 2: (Sw_sub, Sb), 3: (Sw_sub, Sb_sub)}[variant]


def admm(X, S, d, lambda1, lambda2, init, max_iter):
    """Return W and the objective's history."""
    X = X - X.mean(axis=0)
    V = np.linalg.svd(X, full_matrices=False)[2][: np.linalg.matrix_rank(X)].T
    P = V[:, :d] if init == "pca" else V @ np.linalg.eigh(V.T @ S @ V)[1][:, :d]
    E, Y, h, beta, objective = 0 * X, 0 * X, np.ones(X.shape[1]), 0.1, []
    for _ in range(max_iter):
        M = X - E + Y / beta
        W = np.linalg.solve(2 * S + lambda1 * np.diag(1 / h) + beta * X.T @ X, beta * X.T @ M @ P)
        h = np.sqrt((W**2).sum(axis=1) + np.finfo(float).eps)
        U, _, Vt = np.linalg.svd(M.T @ X @ W, full_matrices=False)
        P = U @ Vt
        R = X - X @ W @ P.T
        E = np.sign(R + Y / beta) * np.maximum(np.abs(R + Y / beta) - lambda2 / beta, 0)
        Y = Y + beta * (R - E)
        beta = min(1.01 * beta, 1e5)
        rows = np.linalg.norm(W, axis=1).sum()
        objective.append(np.trace(W.T @ S @ W) + lambda1 * rows + lambda2 * np.abs(E).sum())
    return signed(W @ np.linalg.eigh(W.T @ X.T @ X @ W)[1][:, ::-1]), objective


def rssdaie(
    X,
    y,
    n_components,
    variant=3,
    max_subclasses=3,
    lambda1=1e-4,
    lambda2=1e-4,
    init="pca",
    max_iter=100,
    tol=0,
):
    within, between = scatters(X, y, subclasses(X, y, max_subclasses), variant)
    return admm(X, within - 1e-4 * between, n_components, lambda1, lambda2, init, max_iter)[0]


def rslda(X, y, n_components, **solver):
    return rssdaie(X, y, n_components, variant=1, max_subclasses=1, **solver)


def ssda(X, y, n_components, variant=3, max_subclasses=3, reg=1e-3):
    within, between = scatters(X, y, subclasses(X, y, max_subclasses, closeness), variant)
    return solve(between, within, total(X), n_components, reg)[0]


def sda(X, y, n_components, n_subclasses=2, reg=1e-3):
    parts, n = [], len(X)
    for label in np.unique(y):
        rows = X[y == label]
        distances = d2(rows)
        ends = np.unravel_index(distances.argmax(), distances.shape)
        sides, unused = [[end] for end in ends], [i for i in range(len(rows)) if i not in ends]
        for turn in range(len(unused)):
            sides[turn % 2].append(unused.pop(distances[ends[turn % 2], unused].argmin()))
        runs = np.array_split(sides[0] + sides[1][::-1], n_subclasses)
        parts += [(label, len(run), rows[run].mean(axis=0)) for run in runs]
    between = sum(
        na * nb / n**2 * np.outer(ma - mb, ma - mb)
        for a, na, ma in parts
        for b, nb, mb in parts
        if a < b
    )
    return solve(between, total(X) / n, total(X), n_components, reg)[0]


def l1lda(X, y, n_components, rho=5, within_weight=0.5, delta=0):
    Sw, eye, found = scatters(X, y, 0 * y, 1)[0], np.eye(X.shape[1]), []
    B = np.array([(X - X.mean(axis=0))[y == label].sum(axis=0) for label in np.unique(y)])
    for _ in range(n_components):
        F = B.T @ B + eye + 2 * within_weight / rho * Sw
        w = np.linalg.svd(B)[2][0]
        v, u1, u2 = B @ w, 0, 0
        for _ in range(100):
            z = np.linalg.solve(F, B.T @ (v - u1) + w + u2)
            v = B @ z + u1 + np.sign(B @ z + u1) / rho
            w = np.sign(z - u2) * np.maximum(np.abs(z - u2) - delta / rho, 0)
            u1, u2 = u1 + B @ z - v, u2 + w - z
        found.append(w / np.linalg.norm(w))
        Q = eye - np.outer(found[-1], found[-1])
        B, Sw = B @ Q, Q @ Sw @ Q
    return signed(np.transpose(found))
