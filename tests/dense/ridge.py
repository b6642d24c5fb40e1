"""The weighted ridges and the elastic net, by refitting without each row and by a convex solver."""

import cvxpy
import numpy as np
from scipy.linalg import null_space

PENALTIES = np.logspace(-3, 1, 9)


def explained(X, members):
    """The share of each feature's variance that lies between these groups of rows."""
    between = sum(m.sum() * (X[m].mean(0) - X.mean(0)) ** 2 for m in members)
    return between / ((X - X.mean(0)) ** 2).sum(0)


def relative_f(share):
    ratio = share / (1.05 - share)
    return ratio / ratio.max()


def one_ridge(X, Y, shares, penalty):
    mean, prior = shares @ X / shares.sum(), shares @ Y / shares.sum()
    weighted = (X - mean).T * shares
    W = np.linalg.solve(
        weighted @ (X - mean) + penalty * np.eye(X.shape[1]), weighted @ (Y - prior)
    )
    return lambda rows: (rows - mean) @ W + prior


def ridge_outputs(X, y, new, sharpness=4, class_weight="balanced"):
    n, Y = len(y), np.eye(y.max() + 1)[y]
    shares = 1 / Y.sum(0)[y] if class_weight else np.ones(n)
    shares, classes = shares / shares.sum(), Y.T == 1
    best = np.max([relative_f(explained(X, [m, ~m])) for m in classes], axis=0)
    outputs, priors = [], shares @ Y
    for w in (
        np.ones(X.shape[1]),
        relative_f(explained(X, classes)) ** (sharpness / 4),
        best**sharpness,
    ):
        w = w * (w >= 1e-4)
        Z, others = X * w, ~np.eye(n, dtype=bool)
        penalties = PENALTIES * (shares @ (Z - shares @ Z) ** 2).sum() / n
        left_out = np.array(
            [
                [one_ridge(Z[o], Y[o], shares[o], p)(Z[i]) for i, o in enumerate(others)]
                for p in penalties
            ]
        )
        k = (((left_out - Y) ** 2).sum(2) @ shares).argmin()
        outputs.append(
            one_ridge(Z, Y, shares, penalties[k])(new * w)
            - shares @ left_out[k]
            + priors
            - priors.mean()
        )
    return np.mean(outputs, axis=0)


def elastic_net_members(X, y, share, l1_ratio):
    """The features in any class's net, at this share of the penalty that empties it."""
    Y = np.eye(y.max() + 1)[y]
    shares = 1 / Y.sum(0)[y] / Y.shape[1]
    X, Y, used = X - shares @ X, Y - shares @ Y, np.zeros(X.shape[1], dtype=bool)
    for target in Y.T:
        alpha, w = (
            share * np.abs(X.T @ (shares * target)).max() / l1_ratio,
            cvxpy.Variable(X.shape[1]),
        )
        loss = shares @ cvxpy.square(X @ w - target) / 2
        penalty = l1_ratio * cvxpy.norm1(w) + (1 - l1_ratio) * cvxpy.sum_squares(w) / 2
        cvxpy.Problem(cvxpy.Minimize(loss + alpha * penalty)).solve(solver="CLARABEL")
        used |= np.abs(w.value) > 1e-5
    return used


def regression_outputs(X, y, new, sharpness=4):
    """Centred on 0, as the estimator's are."""
    n, shares = len(y), np.ones(len(y)) / len(y)
    others, outputs, best = ~np.eye(n, dtype=bool), [], 0
    for w in (np.ones(X.shape[1]), relative_f(correlation(X, y) ** 2) ** (sharpness / 8)):
        Z = X * w
        penalties = np.logspace(-5, 1.5, 14) * Z.var(0).sum() / n
        errors = [
            sum(
                (one_ridge(Z[o], y[o], shares[o], p)(Z[i]) - y[i]) ** 2
                for i, o in enumerate(others)
            )
            for p in penalties
        ]
        best = max(best, np.argmin(errors))
        outputs.append(one_ridge(Z, y, shares, penalties[best])(new * w))
    return np.mean(outputs, axis=0) - y.mean()


def responses(y):
    return y[:, None] if y.dtype.kind == "f" else np.eye(y.max() + 1)[y]


def correlation(X, y):
    return np.max([[abs(np.corrcoef(x, r)[0, 1]) for x in X.T] for r in responses(y).T], axis=0)


def pls(X, y, n_components):
    """Each direction is sought in the null space of the earlier scores' loadings."""
    X, W = X - X.mean(0), np.zeros((X.shape[1], 0))
    for _ in range(n_components):
        free = null_space((X.T @ X @ W).T) if W.size else np.eye(X.shape[1])
        w = free @ np.linalg.svd(free.T @ X.T @ responses(y))[0][:, 0]
        W = np.column_stack([W, w * np.sign(w[np.abs(w).argmax()])])
    return W
