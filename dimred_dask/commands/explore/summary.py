"""What a finished exploration found, as the summary, tables and views of its folder."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dimred_dask.commands.common.panel import annotation_beside, rankings_table
from dimred_dask.commands.common.views import heat_of
from dimred_dask.commands.explore.associations import (
    column_associations,
    depth_association,
    marker_effects,
)
from dimred_dask.commands.explore.cluster_count import Count
from dimred_dask.data.dataset import Dataset, feature_names, sample_names
from dimred_dask.errors import listing
from dimred_dask.model.model import Model
from dimred_dask.report.evidence import Views
from dimred_dask.report.method_names import CONTROL
from dimred_dask.settings.exploration import Exploration
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import versions
from dimred_dask.storage.manifests import KINDS
from dimred_dask.storage.paths import last_part

if TYPE_CHECKING:
    from dimred_dask.commands.explore.run import Explore

_MARKERS, _IN_THE_HEAT = 20, 25  # for each cluster; and for all

# The prepared samples, their columns in the data, and each one's effect in each cluster.
Effects = tuple[Samples, np.ndarray, np.ndarray]


def count_notes(count: Count, settings: Exploration, data: Dataset, rows: np.ndarray) -> list[str]:
    notes = {
        f"These samples lie far from all others, so they did not shape the clusters: "
        f"{listing(sample_names(data, rows[count.outliers]))}. Check them.": len(count.outliers),
        "As many clusters were found as were tried, so there may be more. Raise --max-clusters.": (
            count.n_clusters == settings.max_clusters
        ),
    }
    return [note for note, applies in notes.items() if applies]


def summary(run: "Explore") -> dict[str, Any]:
    """The content of summary.json."""
    count, network = run.count, run.data.origin.network
    tried = zip(
        count.excess.tolist(), count.silhouettes.tolist(), count.counts.tolist(), strict=True
    )
    return {
        "format": KINDS["exploration"].format,
        "n_samples": len(run.clusters),
        "n_features": run.samples.shape[1],
        "n_learnt_from": len(run.rows),
        "n_clusters": count.n_clusters,
        "sizes": np.bincount(run.clusters, minlength=count.n_clusters).tolist(),
        "silhouette": count.silhouette,
        "depth_association": depth_association(run.samples, run.steps, run.clusters[run.rows]),
        "p_value": count.p_value,
        "threshold": count.threshold,
        "tried": [
            {
                "parts": parts,
                "excess": excess,
                "clusters": n_clusters,
                "silhouette": None if np.isnan(width) else width,
            }
            for parts, (excess, width, n_clusters) in enumerate(tried, 2)
        ],
        "preprocess": run.model.preprocess,
        "n_axes": count.centres.shape[1],
        "associations": column_associations(run.data, run.clusters),
        "batch_column": run.data.origin.roles.get("batch"),
        "methods": {candidate.name: own for candidate, own in run.methods.items()},
        "settings": run.settings.model_dump(exclude_none=True),
        "network": network and asdict(network),
        "notes": run.notes,
        "fingerprint": run.everyone.fingerprint,
        "versions": versions(),
    }


def tables(run: "Explore", marks: Effects | None) -> dict[str, pd.DataFrame]:
    names = sample_names(run.data, np.arange(len(run.clusters)))
    clusters = pd.DataFrame({"sample": names, "cluster": run.clusters + 1})
    return {"clusters": clusters, "features": _features(run), "markers": _markers(run, marks)}


def views(run: "Explore", marks: Effects | None) -> Views:
    """The samples that were learnt from: on the first two axes, and by their clusters' markers."""
    clusters, names = run.clusters[run.rows], sample_names(run.data, run.rows)
    text = {
        "sample": np.array(list(map(str, names)), dtype=object),
        "label": np.array([f"cluster {code + 1}" for code in clusters], dtype=object),
    }
    Z = run.samples.through(run.model._steps).matrix.take(columns=slice(2)).collect()
    embedding = {
        key: own.tolist() for key, own in (text | dict(zip("xy", Z.T, strict=False))).items()
    }
    heat = None
    if marks is not None:
        prepared, alive, effects = marks
        best = np.argsort(-effects, kind="stable")[:, : max(1, _IN_THE_HEAT // len(effects))]
        places = pd.unique(best.ravel())
        heat = heat_of(prepared.matrix.take(columns=places), clusters, text)
        heat["features"] = list(map(str, feature_names(run.data, alive[places])))
    shape = run.data.image_shape and list(run.data.image_shape)
    return Views(last_part(run.settings.data), shape, run.data.image_order, embedding, heat)


def _features(run: "Explore") -> pd.DataFrame:
    """Each selector's ranking on all samples, with the share of halves that chose each feature."""
    folds = [fold for pair in run.splits for fold in pair]
    return rankings_table(
        (model, [run.engine.fold_result(fold, candidate) for fold in folds])
        for candidate, model in run.rankings.items()
        if isinstance(model, Model) and candidate.name != CONTROL
    )


def _markers(run: "Explore", marks: Effects | None) -> pd.DataFrame:
    """The features that are highest in each cluster, with all that the file says of them."""
    if marks is None:
        return pd.DataFrame(columns=["cluster", "feature", "effect"])
    _, alive, effects = marks
    best = np.argsort(-effects, kind="stable")[:, :_MARKERS]
    codes, places = np.repeat(np.arange(len(best)), best.shape[1]), best.ravel()
    own = {"cluster": codes + 1, "feature": feature_names(run.data, alive[places])}
    own["effect"] = effects[codes, places]
    own |= annotation_beside(own, run.data, alive[places])
    return pd.DataFrame(own)[own["effect"] > 0]


def effects_of(run: "Explore") -> Effects | None:
    """None if there are no clusters to mark."""
    if run.count.n_clusters == 1:
        return None
    steps = run.model._steps[:-1]
    prepared, alive = run.samples.through(steps), used_columns(steps, run.samples.shape[1])
    return prepared, alive, marker_effects(prepared.matrix, run.clusters[run.rows])
