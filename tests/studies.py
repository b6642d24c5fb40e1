"""Small studies whose truth is known."""

import numpy as np
import pandas as pd


def table(X, **columns):
    return pd.DataFrame(X).add_prefix("g").assign(**columns)


def two_classes(n_samples, seed=0, shift=1.5, n_features=150):
    """Classes in turn, of which the cases are higher in twelve features."""
    X, is_case = (
        np.random.default_rng(seed).normal(size=(n_samples, n_features)),
        in_turn(n_samples),
    )
    X[is_case, :12] += shift
    return X, named(is_case)


def in_turn(n_samples):
    return np.arange(n_samples) % 2 == 1


def named(is_case):
    return np.where(is_case, "case", "control")


def subjects(n_subjects, each, noise=0.7):
    """Samples that resemble their subject, and which subject each is of."""
    rng, who = np.random.default_rng(3), np.repeat(np.arange(n_subjects), each)
    return rng.normal(size=(n_subjects, 150))[who] + noise * rng.normal(size=(len(who), 150)), who


def reads(n_samples, level, depths=1.0, fold=1.0, seed=0):
    """Counts, with `fold` times the reads in 25 genes of the cases."""
    rng, is_case = np.random.default_rng(seed), in_turn(n_samples)
    rates = np.random.default_rng(7).lognormal(level, 1.5, 500) * rng.lognormal(
        0, 0.3, (n_samples, 500)
    )
    rates[is_case, :25] *= fold
    return rng.poisson(rates * np.reshape(depths, (-1, 1))), named(is_case)


def finds_nothing(summary):
    return summary["estimate"]["low"] <= summary["chance"]
