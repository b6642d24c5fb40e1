"""One file a paper. Each declares its experiments, with thinned or with whole grids."""

from collections.abc import Callable

from dimred_dask.commands.replicate.experiments import Paper
from dimred_dask.commands.replicate.papers import dagda, ispca, lowrank, rssdaie, sflfda

PAPERS: dict[str, Callable[[bool], Paper]] = {
    "rssdaie": rssdaie.paper,
    "dagda": dagda.paper,
    "sflfda": sflfda.paper,
    "ispca": ispca.paper,
    "lowrank": lowrank.paper,
}
