"""ISPCA: k-means accuracy on gene sets, convergence, and run time beside CSPCA."""

import time
import warnings
from typing import Any

from dimred_dask.commands.replicate.claims import Beats
from dimred_dask.commands.replicate.experiments import (
    Entry,
    Experiment,
    Measurement,
    Paper,
    PaperTable,
    Setting,
    grid,
)
from dimred_dask.commands.replicate.sources import ALLAML, COLON, GLIOMA, LUNG, PROSTATE
from dimred_dask.errors import DimredWarning
from dimred_dask.methods.sparse_regression.sparse_pca import CSPCA, ISPCA
from dimred_dask.steps.samples import Samples

_SOURCES = (GLIOMA, ALLAML, COLON, PROSTATE, LUNG)
_N_RUNS = 30
_PENALTIES = [1.0, 1e-2, 1e2, 1e-4, 1e4, 1e-6, 1e6]
# On wide data small penalties act only through their ratio.
_THIN_PAIRS = [(1.0, 1.0), (0.01, 1.0), (1.0, 0.01), (100.0, 1.0), (1.0, 100.0)]
_CLAIMS = (
    Beats(
        "ISPCA beats the paper's other methods",
        ["ISPCA"],
        ["CSPCA", "UDFS", "MCFS", "Laplacian", "SRCFS"],
    ),
    Beats("ISPCA beats random features (not in the paper)", ["ISPCA"], ["random features"]),
)


def paper(full: bool) -> Paper:
    entries = {_table(share): _entries(share, full) for share in (0.2, 0.4)}
    experiments = [
        Experiment(source.name, source, None, 1, entries, scoring="kmeans_accuracy", n_runs=_N_RUNS)
        for source in _SOURCES
    ]
    timing = Measurement(
        "Convergence and run time",
        "One fit with default settings on all rows; ISPCA's iterations are those of its second "
        "stage. The paper has ISPCA converging, and faster than CSPCA.",
        _timed_fits,
        _SOURCES,
    )
    return Paper("ISPCA", ISPCA._citation, experiments, [timing])


def _table(share: float) -> PaperTable:
    about = (
        f"k-means accuracy on all rows. The paper takes the best of {_N_RUNS} runs and of the "
        "grid; its figures are lost. The honest figure is the mean of those runs with default "
        "settings. Random features get as many subsets as ISPCA has settings. LDA is fitted to the "
        "very labels that score it, so it is a ceiling and not a rival."
    )
    return PaperTable(f"{share:.0%} of the genes", about, _CLAIMS)


def _entries(share: float, full: bool) -> list[Entry]:
    thin = [{"alpha": alpha, "beta": beta} for alpha, beta in _THIN_PAIRS]
    pairs = grid(alpha=_PENALTIES, beta=_PENALTIES) if full else thin
    triples = [{}, *grid(*pairs, first_alpha=_PENALTIES if full else [1.0])]
    selectors: list[tuple[str, str, list[Setting]]] = [
        ("ISPCA", "ispca", triples),
        ("CSPCA", "cspca", [{}, *pairs]),
        ("UDFS", "udfs", grid(gamma=_PENALTIES if full else _PENALTIES[:3])),
        ("MCFS", "mcfs", [{}]),
        ("Laplacian", "laplacian", [{}]),
        ("SRCFS", "srcfs", [{}]),
        ("variance", "variance", [{}]),
        ("random features", "random", grid(random_state=range(len(triples)))),
    ]
    return [
        *(Entry(name, key, grid(*s, n_features_to_select=[share])) for name, key, s in selectors),
        Entry("PCA", "pca", grid(n_components=[10, 2, 5, 20])),
        Entry("no reduction", "none"),
        Entry("LDA (sees the labels)", "lda"),
    ]


def _timed_fits(samples: Samples) -> list[dict[str, Any]]:
    return [_timed_fit(selector, samples) for selector in (ISPCA(), CSPCA())]


def _timed_fit(selector: Any, samples: Samples) -> dict[str, Any]:
    X = samples.matrix.read()
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DimredWarning)  # about the scores, which are not used
        selector.fit(X)
    history = {name: selector.history_[name].tolist() for name in selector.history_.dtype.names}
    return {
        "method": type(selector).__name__,
        "CPU seconds": time.process_time() - start,
        "iterations": selector.n_iter_,
        "converged": selector.converged_,
        "last change": f"{history['change'][-1]:.1e}",
        "diagnostics": {"history": history, "converged": selector.converged_},
    }
