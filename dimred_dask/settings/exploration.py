"""The validated settings of an exploration, and the candidates that they stand for."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from dimred_dask.commands.search import defaults
from dimred_dask.engine.candidates import Candidate
from dimred_dask.errors import InputError, unknown
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.methods.core.base import Selector
from dimred_dask.methods.core.sizes import Size
from dimred_dask.settings.base import Job, PathText, as_list, as_word
from dimred_dask.settings.reading import Column
from dimred_dask.settings.study import Steps
from dimred_dask.steps.preprocessing.automatic import Reading, followed_by
from dimred_dask.steps.preprocessing.transforms import Preprocess
from dimred_dask.steps.protocol import Step
from dimred_dask.steps.reducers import Reducer

CONTROLS = ("variance", "random")
DEFAULT_METHODS = ("pca", "lpp", "npe", "ispca", "lowrank", "laplacian", "mcfs", "udfs")
N_COMPONENTS = 10
_LONGEST_SIDE, _SCREENED = 250, 500  # Past the first, a default selector's solve takes minutes.


def _unsupervised(names: list[str]) -> list[str]:
    known = [name for name, method in METHODS.items() if not method._supervised]
    for name in (names := list(map(as_word, names))):
        if name in METHODS and name not in known:
            raise InputError(f"{name} learns from labels, which explore does not use. Try search.")
        if name not in known:
            raise unknown("method", name, known)
    return names


class Exploration(Job):
    """Look for clusters, and compare the methods that need no labels."""

    out: PathText = Field(description="The folder for the report, the tables and the model.")
    methods: Annotated[list[str], BeforeValidator(as_list), AfterValidator(_unsupervised)] = Field(
        default=[], description="Unsupervised methods; by default eight. Two controls are added."
    )
    preprocess: Steps = Field(default=["auto"], description="Steps in order; or auto, or none.")
    batch_column: Column | None = Field(
        default=None, description="The column of batches, for correct_batches."
    )
    n_features: int = Field(default=50, ge=1, description="How many features a selector keeps.")
    min_clusters: int = Field(default=2, ge=2, description="Take no fewer, if so many pass.")
    max_clusters: int = Field(default=20, ge=2, le=200, description="The most that are tried.")
    max_samples: int = Field(
        default=2000, ge=20, le=10_000, description="All is learnt from a sample of this many."
    )
    seed: int = Field(default=0, ge=0, lt=2**31, description="Seeds that sample, and the halves.")

    def _wants_labels(self) -> bool:
        return False

    def _other_roles(self) -> dict[str, Column]:
        return {} if self.batch_column is None else {"batch": self.batch_column}


def candidates_of(
    settings: Exploration, reading: Reading, size: Size, probe: Step
) -> tuple[list[Candidate], list[str]]:
    """One setting of each method, sized to a half of the samples; and a note of any economies."""
    half, candidates, screened = replace(size, n_samples=size.n_samples // 2), [], list[str]()
    for name in dict.fromkeys([*(settings.methods or DEFAULT_METHODS), *CONTROLS]):
        method, own = METHODS[name], defaults.preprocess_for(name, settings.preprocess, reading)
        wanted = (
            settings.n_features
            if issubclass(method, Selector)
            else min(N_COMPONENTS, half.rank // 2)
        )
        params = {method._width_parameter: max(1, min(wanted, size.n_features // 2))}
        if not settings.methods:
            params |= {key: value for key, (value,) in defaults.early_stops(name, half).items()}
            count = max(_SCREENED, 2 * wanted)
            if (
                method._needs_square
                and name not in (*CONTROLS, "pca")
                and half.n_samples > _LONGEST_SIDE
                and size.n_features > count
            ):
                own, screened = followed_by(own, [f"top_variance:{count}"]), [*screened, name]
        transforms = (*map(Preprocess, own), Reducer(method, params))
        candidates.append(Candidate(name, params, transforms, None, probe))
    note = (
        f"To save time, {', '.join(screened)} see only the features of most variance in each half. "
        "Name a method in --methods to give it all."
    )
    return candidates, [note] * bool(screened)
