"""What a finished exploration found, as the summary, tables and views of its folder."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from dimred_dask.commands.common.panel import annotation_beside
from dimred_dask.commands.common.views import as_lists, heat_of
from dimred_dask.commands.explore.associations import (
    CLOSE,
    colouring,
    column_associations,
    depth_association,
    marker_effects,
)
from dimred_dask.commands.explore.findings import Clusters, Compared, Explored
from dimred_dask.data.dataset import Dataset, feature_names, sample_names
from dimred_dask.report.views import Views
from dimred_dask.report.wording import Summary
from dimred_dask.steps.lineage import used_columns
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.fingerprints import versions
from dimred_dask.storage.paths import last_part
from dimred_dask.validation.estimates import none_if_nan

_MARKERS = 20  # for each cluster
_IN_THE_HEAT = 25  # for all
_MOST_COLOURINGS = 4


@dataclass(frozen=True, eq=False)
class Markers:
    prepared: Samples
    columns: np.ndarray  # theirs in the data
    effects: np.ndarray  # (clusters, columns)

    def best(self, count: int) -> np.ndarray:
        """For each cluster, the places among `columns` of those highest in it."""
        return np.argsort(-self.effects, kind="stable")[:, :count]


def markers_of(explored: Explored, clusters: Clusters) -> Markers | None:
    """None if there are no clusters to mark."""
    if clusters.count.n_clusters == 1:
        return None
    steps = clusters.model._steps[:-1]
    prepared = explored.samples.through(steps)
    effects = marker_effects(prepared.matrix, clusters.codes[explored.rows])
    return Markers(prepared, used_columns(steps, explored.samples.shape[1]), effects)


def exploration_summary(explored: Explored, clusters: Clusters, compared: Compared) -> Summary:
    """The content of summary.json."""
    count = clusters.count
    data = explored.prepared.data
    learnt = clusters.codes[explored.rows]
    tried = [
        {
            "parts": at + 2,
            "excess": float(count.excess[at]),
            "clusters": int(count.counts[at]),
            "silhouette": none_if_nan(float(count.silhouettes[at])),
        }
        for at in range(len(count.excess))
    ]
    return {
        "n_samples": len(clusters.codes),
        "n_features": explored.samples.shape[1],
        "n_learnt_from": len(explored.rows),
        "n_clusters": count.n_clusters,
        "sizes": np.bincount(clusters.codes, minlength=count.n_clusters).tolist(),
        "silhouette": count.silhouette,
        "depth_association": depth_association(explored.samples, explored.steps, learnt),
        "p_value": count.p_value,
        "threshold": count.threshold,
        "tried": tried,
        "preprocess": clusters.model.preprocess,
        "n_axes": count.centres.shape[1],
        "associations": column_associations(data, clusters.codes),
        "batch_column": data.origin.roles.get("batch"),
        "methods": compared.measures,
        "settings": explored.settings.model_dump(exclude_none=True),
        "network": data.origin.network and asdict(data.origin.network),
        "notes": explored.place.notes,
        "fingerprint": explored.prepared.samples.fingerprint,
        "versions": versions(),
    }


def clusters_table(data: Dataset, clusters: Clusters) -> pd.DataFrame:
    names = sample_names(data, np.arange(len(clusters.codes)))
    return pd.DataFrame({"sample": names, "cluster": clusters.codes + 1})


def markers_table(data: Dataset, markers: Markers | None) -> pd.DataFrame:
    """The features that are highest in each cluster, with all that the file says of them."""
    if markers is None:
        return pd.DataFrame(columns=["cluster", "feature", "effect"])
    best = markers.best(_MARKERS)
    codes = np.repeat(np.arange(len(best)), best.shape[1])
    places = best.ravel()
    columns = {
        "cluster": codes + 1,
        "feature": feature_names(data, markers.columns[places]),
        "effect": markers.effects[codes, places],
    }
    columns |= annotation_beside(columns, data, markers.columns[places])
    return pd.DataFrame(columns)[columns["effect"] > 0]


def exploration_views(
    explored: Explored, clusters: Clusters, markers: Markers | None, associations: list[Summary]
) -> Views:
    """The samples that were learnt from: on the first two axes, and by their clusters' markers."""
    data = explored.prepared.data
    codes = clusters.codes[explored.rows]
    names = {
        "sample": np.array(list(map(str, sample_names(data, explored.rows))), dtype=object),
        "label": np.array([f"cluster {code + 1}" for code in codes], dtype=object),
    }
    Z = explored.samples.through(clusters.model._steps).matrix.take(columns=slice(2)).collect()
    heat = None
    if markers is not None:
        best = markers.best(max(1, _IN_THE_HEAT // len(markers.effects)))
        places = best[np.take_along_axis(markers.effects, best, axis=1) > 0]
        if len(places):
            heat = heat_of(markers.prepared.matrix.take(columns=places), codes, names)
            heat["features"] = list(map(str, feature_names(data, markers.columns[places])))
    return Views(
        data_name=last_part(explored.prepared.name),
        image_shape=data.image_shape and list(data.image_shape),
        image_order=data.image_order,
        embedding=as_lists(names | dict(zip("xy", Z.T, strict=False))),
        colourings={
            found["column"]: colouring(data.columns[found["column"]][explored.rows], found["kind"])
            for found in associations[:_MOST_COLOURINGS]
            if found["score"] > CLOSE
        },
        heat=heat,
    )
