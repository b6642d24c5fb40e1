"""An exploration from start to finish."""

import time

from dimred_dask.blocks.scratch import workspace
from dimred_dask.blocks.standby import is_worth_a_cluster
from dimred_dask.commands.base import StepRunner, directly
from dimred_dask.commands.common.folder_result import Files
from dimred_dask.commands.common.forecast import (
    SLOW_SECONDS,
    Forecast,
    Work,
    forecast_of,
    trial_workplace,
    warn_if_slow,
)
from dimred_dask.commands.common.workplace import workplace
from dimred_dask.commands.explore import findings
from dimred_dask.commands.explore.findings import Clusters, Compared, Explored
from dimred_dask.commands.explore.result import ExplorationResult
from dimred_dask.commands.explore.split_halves import N_SPLITS
from dimred_dask.commands.explore.summary import (
    clusters_table,
    exploration_summary,
    exploration_views,
    markers_of,
    markers_table,
)
from dimred_dask.data.dataset import require_unchanged
from dimred_dask.data.memory import Given
from dimred_dask.progress import command_started
from dimred_dask.settings.base import PATH_FIELDS
from dimred_dask.settings.exploration import Exploration
from dimred_dask.storage.fingerprints import digest
from dimred_dask.storage.paths import remove

_REPORT_SECONDS = 4
_SCANS_OF_ALL = 8  # to give every sample its cluster, and to find the markers


def run(
    settings: Exploration, step: StepRunner = directly, given: Given | None = None
) -> ExplorationResult:
    settings = settings.anchored()
    given = given or Given(settings.data)
    with workplace(settings.out, "exploration", settings._inputs()) as place:
        data = step("read the data", place.read, given, settings)
        explored = step("check the data", findings.check, settings, data, given.name, place)
        if sum(explored.seconds_by_method.values()) > SLOW_SECONDS / 2:
            warn_if_slow(
                _forecast(explored, 0.0).wall_seconds, ["--methods pca", "--max-samples 1000"]
            )
        clusters = step("look for clusters", findings.find_clusters, explored)
        n_clusters = clusters.count.n_clusters
        compared = step(
            "compare the methods on halves", findings.compare_methods, explored, n_clusters
        )
        result = step("write the clusters and the report", _publish, explored, clusters, compared)
        remove(place.scratch)
        return result


def forecast(settings: Exploration, step: StepRunner = directly) -> Forecast:
    """Read and check the data, leaving the exploration's folder untouched."""
    started = command_started.get() or time.monotonic()
    settings = settings.anchored()
    with trial_workplace(settings.out, "exploration") as place:
        data = place.read(Given(settings.data), settings)
        explored = findings.check(settings, data, settings.data, place)
        return _forecast(explored, time.monotonic() - started)


def _forecast(explored: Explored, spent: float) -> Forecast:
    by_method = {candidate.name: [candidate] for candidate in explored.candidates(2)[0]}
    seconds = explored.seconds_to_cluster + sum(explored.seconds_by_method.values())
    work = Work(
        n_fits=(2 * N_SPLITS + 1) * len(by_method),
        seconds=seconds,
        own_seconds=_REPORT_SECONDS + _SCANS_OF_ALL * explored.prepared.samples.size.scan,
        starts_a_cluster=is_worth_a_cluster(seconds),
    )
    return forecast_of(work, explored.samples, by_method, explored.seconds_by_method, spent)


def _publish(explored: Explored, clusters: Clusters, compared: Compared) -> ExplorationResult:
    data = explored.prepared.data
    with workspace(explored.place.scratch):
        summary = exploration_summary(explored, clusters, compared)
        markers = markers_of(explored, clusters)
        views = exploration_views(explored, clusters, markers, summary["associations"])
    tables = {
        "clusters.csv": clusters_table(data, clusters),
        "features.csv": compared.features,
        "markers.csv": markers_table(data, markers),
    }
    require_unchanged(data)
    recipe = digest(
        explored.prepared.samples.key,
        data.sample_ids,
        data.feature_names,
        *data.columns.values(),
        explored.settings.model_dump(exclude=PATH_FIELDS),
    )
    files: Files = {"model": clusters.model, **tables}
    result = ExplorationResult.publish(explored.place.folder, recipe, summary, views, files)
    result.model = clusters.model
    result.clusters = tables["clusters.csv"]
    result.markers = tables["markers.csv"]
    return result
