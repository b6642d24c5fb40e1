"""The methods that an exploration compares, each at one setting."""

from dataclasses import replace

from dimred_dask.commands.common.method_defaults import preprocess_for
from dimred_dask.engine.candidates import Candidate
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import PREFILTERED, Selector
from dimred_dask.methods.core.sizes import Size
from dimred_dask.settings.exploration import Exploration
from dimred_dask.steps.preprocessing.automatic import Reading, followed_by
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.reducers import Reducer

CONTROLS = ("variance", "random")
UNSUPERVISED_METHODS = ("pca", "lpp", "npe", "ispca", "lowrank", "laplacian", "mcfs", "udfs")
_N_COMPONENTS = 10
_LONGEST_SIDE = 250  # Past this, a default selector's solve takes minutes.


def candidates_of(
    settings: Exploration, reading: Reading, size: Size, clustering: Step
) -> tuple[list[Candidate], list[str]]:
    """Each is sized to a half of the samples. A note names any that are pre-filtered."""
    half = replace(size, n_samples=size.n_samples // 2)
    candidates = []
    prefiltered = []
    for name in dict.fromkeys([*(settings.methods or UNSUPERVISED_METHODS), *CONTROLS]):
        method = METHODS[name]
        steps = preprocess_for(name, settings.preprocess, reading)
        wanted = min(_N_COMPONENTS, half.rank // 2)
        if issubclass(method, Selector):
            wanted = settings.n_features
        params = {method._width_parameter: max(1, min(wanted, size.n_features // 2))}
        if not settings.methods:
            shortcuts = method._shortcuts(half, standardized="standardize" in steps, exact=False)
            params |= {key: values[0] for key, values in shortcuts.items()}
            count = max(PREFILTERED, 2 * wanted)
            is_costly = method._needs_square and name not in (*CONTROLS, "pca")
            if is_costly and half.n_samples > _LONGEST_SIDE and size.n_features > count:
                steps = followed_by(steps, [f"top_variance:{count}"])
                prefiltered.append(name)
        transforms = (*map(Preprocess, steps), Reducer(method, params))
        candidates.append(Candidate(name, params, transforms, None, clustering))
    if not prefiltered:
        return candidates, []
    note = (
        f"To save time, {', '.join(prefiltered)} see only the features of most variance in each "
        "half. Name a method in --methods to give it all."
    )
    return candidates, [note]
