"""Turn a candidate's steps into those that work on a panel of so many features."""

import numpy as np

from dimred_dask.data.dataset import Dataset, feature_names, symbols_of
from dimred_dask.data.matching import match_features
from dimred_dask.errors import InputError, listing
from dimred_dask.settings.study import Training
from dimred_dask.steps.preprocessing.panels import Panel, ThinPanel
from dimred_dask.steps.preprocessing.thinning import THIN
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.reducers import Reducer

_DROPPING = ("drop_rare", "top_variance", "top_fisher", "only")


def on_a_panel(steps: tuple[Step, ...], settings: Training, data: Dataset) -> tuple[Step, ...]:
    """A leading selector chooses the panel. Steps that drop features serve only that choice."""
    size = settings.panel_size
    if size is None:
        return steps
    if size > data.X.shape[1]:
        raise InputError(f"--panel-size is {size:,}, but there are {data.X.shape[1]:,} features.")
    names = [step.name for step in steps if isinstance(step, Preprocess)]
    rest = steps[len(names) :]
    selector = None
    if rest and isinstance(rest[0], Reducer) and not rest[0].may_mix:
        selector = rest[0].with_width(1)
        rest = rest[1:]
    kept = [name for name in names if not name.startswith(_DROPPING)]
    later = [
        ThinPanel() if name.startswith(THIN) and "@" not in name else Preprocess(name)
        for name in kept
    ]
    preparing = [name for name in names if selector or not name.startswith("top_")]
    return Panel(size, _included(settings.include, data), tuple(preparing), selector), *later, *rest


def _included(wanted: list[str], data: Dataset) -> tuple[int, ...]:
    if not wanted:
        return ()
    names = feature_names(data, np.arange(data.X.shape[1])).astype(str).astype(object)
    places = match_features(wanted, names).positions
    if (symbols := symbols_of(data)) is not None:
        places = np.where(places < 0, match_features(wanted, symbols).positions, places)
    if (places < 0).any():
        raise InputError(
            f"--include names {listing(np.array(wanted)[places < 0])}, which the data lacks."
        )
    return tuple(dict.fromkeys(places.tolist()))
