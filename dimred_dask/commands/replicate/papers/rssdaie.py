"""RSSDAIE: 1-NN accuracy on four tables and two image sets, clean and with noise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dimred_dask.commands.replicate.claims import Beats, NearPublished
from dimred_dask.commands.replicate.experiments import (
    Entry,
    Experiment,
    Paper,
    PaperTable,
    Setting,
    baselines,
    grid,
)
from dimred_dask.commands.replicate.papers import rssdaie_published as published
from dimred_dask.commands.replicate.sources import (
    COIL100,
    IONOSPHERE,
    RICE,
    WAVEFORM,
    WBC,
    YALE,
    PublicSet,
)
from dimred_dask.data.corruption import NOISE, Corruption
from dimred_dask.methods.subclass.rssdaie import RSSDAIE
from dimred_dask.settings.validation import Validation

_HALF = Validation(holdout=0.4999)  # A class's odd sample trains.
_NOISY = Corruption(NOISE, share=0.3, amount=1)
_RIVALS = ("SSDA-1", "SSDA-2", "SSDA-3", "RSLDA", "RLDA (ADMM)", "RSLDA (ADMM)")
_CLAIMS = (
    NearPublished("RSSDAIE-3", 2.5),
    Beats("RSSDAIE-3 beats the paper's other methods", ["RSSDAIE-3"], _RIVALS),
    Beats("RSSDAIE-3 beats LDA and PCA (not in the paper)", ["RSSDAIE-3"], ["LDA", "PCA"]),
)


@dataclass(frozen=True)
class _Grids:
    penalties: Sequence[Setting]
    max_subclasses: Sequence[int]
    admm: Sequence[Setting]
    deltas: Sequence[float]
    variants: Sequence[int] = (1, 2, 3)


_PENALTIES = [1e-4, 1e-3, 1e-2, 0.1, 1.0]
_WEIGHTS = [0.1, 0.5, 1.0, 5.0]
_WHOLE = _Grids(
    penalties=grid(lambda1=_PENALTIES, lambda2=_PENALTIES),
    max_subclasses=[2, 3, 4, 5],
    admm=grid(rho=_WEIGHTS, within_weight=_WEIGHTS),
    deltas=[0.01, 0.05, 0.1, 0.5, 1.0],
)
_THIN = _Grids(
    penalties=[{"lambda1": penalty, "lambda2": penalty} for penalty in (1e-4, 1e-2)],
    max_subclasses=[2, 4],
    admm=grid(rho=[5.0], within_weight=[0.5, 5.0]),
    deltas=[0.1],
)
# Fits on a few hundred rows are cheap, so there every other value of the paper's axes is tried.
_HALVED = _Grids(
    penalties=grid(lambda1=_PENALTIES[::2], lambda2=_PENALTIES[::2]),
    max_subclasses=_WHOLE.max_subclasses,
    admm=grid(rho=_WEIGHTS[1::2], within_weight=_WEIGHTS[1::2]),
    deltas=_WHOLE.deltas[::2],
)
_THIN_YALE = replace(_THIN, max_subclasses=[3])
# One fit on COIL-100 takes half a minute, so it gets only the setting that the paper reports.
_THIN_COIL = _Grids(_THIN.penalties[1:], [3], _THIN.admm[:1], [0.1], variants=[3])


def paper(full: bool) -> Paper:
    return Paper("RSSDAIE", RSSDAIE._citation, [*_on_tables(full), *_on_images(full)])


def _on_tables(full: bool) -> list[Experiment]:
    conditions = [
        (_uci_table("Clean tables", "", published.CLEAN), None),
        (_uci_table("30% noisy rows", "N(0, 1)", published.NOISE_30), _NOISY),
        (_uci_table("60% noisy rows", "N(0, 1)", published.NOISE_60), replace(_NOISY, share=0.6)),
        (
            _uci_table("30% shifted rows", "of mean 2 and variance 5", published.SHIFTED_NOISE_30),
            replace(_NOISY, amount=5**0.5, shift=2),
        ),
    ]
    return [
        Experiment(
            source.name,
            source,
            _HALF,
            corruption=noise,
            n_draws=3 if noise and not full else 10,
            entries={table: _entries(_dimensions(source, full), _grids(source, bool(noise), full))},
            preprocess=("standardize",),
        )
        for table, noise in conditions
        for source in (WAVEFORM, IONOSPHERE, RICE, WBC)
    ]


def _uci_table(title: str, noise: str, figures: Mapping[tuple[str, str], float]) -> PaperTable:
    about = "1-NN accuracy on standardised features, with a random half of each class to train."
    if noise:
        about += f" The noise is {noise}, in standard deviations, on training and test rows alike."
    return PaperTable(title, about, _CLAIMS, figures)


def _grids(source: PublicSet, noisy: bool, full: bool) -> _Grids:
    if full:
        return _WHOLE
    return _THIN if noisy or source.shape[0] > 1000 else _HALVED


def _dimensions(source: PublicSet, full: bool) -> list[int]:
    n_features = source.shape[1]
    return [d for d in range(1, n_features + 1) if full or d in (1, 2, 3, 5, 8, 13)]


def _on_images(full: bool) -> list[Experiment]:
    table = PaperTable(
        "Images",
        "1-NN accuracy on images of unit length, with a random half of each class to train. We do "
        "not know the paper's image noise; ours is N(0, 1), in standard deviations, on 30% of the "
        "images. Its Yale figures are lost, and its COIL-100 images were resized differently.",
        _CLAIMS,
        {("RSSDAIE-3", "COIL-100"): 98.0},
    )
    tens = range(10, 101, 10)
    sizes = (
        [(YALE, 10, _entries(tens, _WHOLE)), (COIL100, 1, _entries(tens, _WHOLE))]
        if full
        else [(YALE, 3, _entries([20, 50], _THIN_YALE)), (COIL100, 1, _entries([50], _THIN_COIL))]
    )
    return [
        Experiment(name, source, _HALF, n_draws, {table: entries}, ("unit_rows",), noise)
        for source, n_draws, entries in sizes
        for name, noise in [(source.name, None), (f"noisy {source.name}", _NOISY)]
    ]


def _entries(dimensions: Sequence[int], grids: _Grids) -> list[Entry]:
    robust = grid(*grids.penalties, n_components=dimensions)
    # SSDA has few directions, at times fewer than any of `dimensions`; None takes them all.
    split = grid(max_subclasses=grids.max_subclasses, n_components=[*dimensions, None])
    admm = grid(*grids.admm, n_components=dimensions)
    subclassed = grid(*robust, max_subclasses=grids.max_subclasses)
    return [
        *(Entry(f"RSSDAIE-{v}", "rssdaie", grid(*subclassed, variant=[v])) for v in grids.variants),
        *(Entry(f"SSDA-{v}", "ssda", grid(*split, variant=[v])) for v in grids.variants),
        Entry("RSLDA", "rslda", robust),
        Entry("RLDA (ADMM)", "l1lda", admm),
        Entry("RSLDA (ADMM)", "l1lda", grid(*admm, delta=grids.deltas)),
        *baselines(dimensions, dimensions),
    ]
