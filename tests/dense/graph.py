import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist


def d2(X):
    return cdist(X, X, "sqeuclidean")


def lists(X, k, allowed=None):
    distances = d2(X)
    if allowed is not None:
        distances[~allowed] = np.inf
    np.fill_diagonal(distances, np.inf)
    distances = np.pad(distances, ((0, 0), (0, k)), constant_values=np.inf)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    nearest = np.take_along_axis(distances, indices, axis=1)
    return np.where(np.isfinite(nearest), indices, -1), nearest


def adjacency(X, k, allowed=None, mutual=False):
    A = np.zeros((len(X), len(X) + 1), dtype=bool)
    np.put_along_axis(A, lists(X, k, allowed)[0], True, axis=1)
    A = A[:, :-1]
    return A & A.T if mutual else A | A.T


def scatter(X, H):
    Xc = X - X.mean(axis=0)
    return Xc.T @ (np.diag(H.sum(axis=1)) - H) @ Xc


def total(X):
    Xc = X - X.mean(axis=0)
    return Xc.T @ Xc


def signed(W):
    return W * np.sign(W[np.abs(W).argmax(axis=0), np.arange(W.shape[1])])


def solve(num, den, span, d, reg):
    values, vectors = np.linalg.eigh(span)
    Q = vectors[:, values > 1e-10 * values.max()]
    C, r = Q.T @ den @ Q, Q.shape[1]
    C = np.eye(r) if reg == np.inf else C + reg * np.trace(C) / r * np.eye(r)
    values, V = eigh(Q.T @ num @ Q, C)
    return signed(Q @ V[:, ::-1][:, :d]), values[::-1][:d]


def _two_graphs(X, near, far, d, t, sigma, reg):
    m = d2(X)[near | far].mean()
    SL = scatter(X, near * np.exp(-d2(X) / (t * m)))
    SN = scatter(X, far * np.exp(-d2(X) / (sigma * m)))
    return solve(SN - SL, SL + SN, SL + SN, d, reg)[0]


def dagda(X, y, n_components, n_neighbors=3, t=1, sigma=1, reg=0.1):
    same = y[:, None] == y
    near, far = adjacency(X, n_neighbors, same), adjacency(X, n_neighbors, ~same)
    return _two_graphs(X, near, far, n_components, t, sigma, reg)


def slda(X, y, n_components, n_neighbors=3, t=1, sigma=1, reg=0.1):
    same, A = y[:, None] == y, adjacency(X, n_neighbors)
    return _two_graphs(X, A & same, A & ~same, n_components, t, sigma, reg)


def dagdne(X, y, n_components, n_neighbors=3):
    return dagda(X, y, n_components, n_neighbors, np.inf, np.inf, np.inf)


def dne(X, y, n_components, n_neighbors=3):
    return slda(X, y, n_components, n_neighbors, np.inf, np.inf, np.inf)


def lpp(X, y, n_components, n_neighbors=3, t=1, reg=0.1):
    A, Xc = adjacency(X, n_neighbors), X - X.mean(axis=0)
    H = A * np.exp(-d2(X) / (t * d2(X)[A].mean()))
    T = Xc.T @ np.diag(H.sum(axis=1)) @ Xc
    return solve(T - scatter(X, H), T, T, n_components, reg)[0]


def npe(X, y, n_components, n_neighbors=3, reg=0.1):
    R = []
    for row, near in zip(X, lists(X, n_neighbors)[0], strict=True):
        E = row - X[near]
        G = E @ E.T + 1e-3 * np.trace(E @ E.T) * np.eye(n_neighbors)
        a = np.linalg.solve(G, np.ones(n_neighbors))
        R.append(a / a.sum() @ E)
    St = total(X)
    return solve(St - np.transpose(R) @ R, St, St, n_components, reg)[0]


def udp(X, y, n_components, n_neighbors=3, reg=0.1):
    SL, St = scatter(X, adjacency(X, n_neighbors, mutual=True) * 1.0), total(X)
    return solve(len(X) * St - SL, SL, St, n_components, reg)[0]
