"""SFL-FDA with few and with wrong labels. The paper's experiments are lost, so these are ours."""

from collections.abc import Sequence

from dimred_dask.commands.replicate.claims import Beats
from dimred_dask.commands.replicate.draws import Change, FewLabels, WrongLabels, neighbor_shares
from dimred_dask.commands.replicate.experiments import (
    Entry,
    Experiment,
    Paper,
    PaperTable,
    baselines,
    grid,
)
from dimred_dask.commands.replicate.sources import (
    DIGITS,
    IONOSPHERE,
    ORL,
    WAVEFORM,
    WBC,
    WINE,
    YALE,
    PublicSet,
)
from dimred_dask.settings.validation import Validation

_CITATION = (
    "Yang, Deng and Li, A semi-supervised fuzzy dimension reduction method. Our copy ends before "
    "the model and the experiments, so both are our reconstruction"
)
_LABELS_PER_CLASS = {YALE: 3, ORL: 3, DIGITS: 10, WINE: 5, WAVEFORM: 15, IONOSPHERE: 15, WBC: 10}
_KNN = "SFL-FDA, kNN"
_INFORMED = "SFL-FDA, informed"

_FEW = PaperTable(
    "Few labels",
    "1-NN accuracy with 60% of each class to train, of which only the number in brackets is "
    "labelled. SELF is SFL-FDA with crisp labels; kNN memberships blend each label with those of "
    "its three labelled neighbours. Features are raw, except that Wine is standardised.",
    [
        Beats("kNN memberships beat crisp labels", [_KNN], ["SELF"]),
        Beats("SELF beats LDA and LFDA", ["SELF"], ["LDA", "LFDA"]),
    ],
)
_WRONG = PaperTable(
    "20% wrong labels",
    "The same draws, with a fifth of the labels wrong. Informed memberships split a wrong label "
    "equally with the true one. Only the reduction sees the wrong labels: the classifier and the "
    "choice "
    "of settings use the true labels.",
    [
        Beats("Accurate memberships beat crisp labels", [_INFORMED], ["SELF", "LDA"]),
        Beats("kNN memberships beat crisp labels", [_KNN], ["SELF"]),
        Beats("Accurate memberships beat no reduction", [_INFORMED], ["no reduction"]),
    ],
)


def paper(full: bool) -> Paper:
    experiments = [e for source in _LABELS_PER_CLASS for e in _experiments(source, full)]
    return Paper("SFL-FDA", _CITATION, experiments)


def _experiments(source: PublicSet, full: bool) -> list[Experiment]:
    count = _LABELS_PER_CLASS[source]
    ladder = range(1, 61) if full else (2, 5, 10, 20, 40)
    dimensions = [d for d in ladder if d <= source.shape[1]]
    local = grid(n_components=[None, *dimensions], n_neighbors=[7, 5, 3] if full else [7])
    blends = [0.03, 0.001, 0.01, 0.1, 0.3, 0.5, 0.9] if full else [0.03, 0.003, 0.3]
    blended = grid(*local, beta=blends)
    others = baselines(dimensions, dimensions)

    def experiment(
        table: PaperTable, corruption: Sequence[Change], name: str, *beside: Entry
    ) -> Experiment:
        return Experiment(
            f"{source.name} ({count})",
            source,
            Validation(holdout=0.4),
            changes=[FewLabels(count), *corruption],
            n_draws=20,
            entries={table: [Entry(name, "sflfda", blended), *beside]},
            preprocess=("standardize",) if source is WINE else (),
        )

    return [
        experiment(_FEW, [neighbor_shares], _KNN),
        experiment(_FEW, [], "SELF", Entry("LFDA", "lfda", local), *others),
        experiment(_WRONG, [WrongLabels(0.2, weight=0.5)], _INFORMED),
        experiment(_WRONG, [WrongLabels(0.2), neighbor_shares], _KNN),
        # LFDA cannot take memberships, so it would learn from the true labels.
        experiment(_WRONG, [WrongLabels(0.2)], "SELF", *others),
    ]
