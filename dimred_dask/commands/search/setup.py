"""From a study and its data to a search that is ready to run: folds, checks, grids and engine."""

from dataclasses import dataclass, field, replace

import numpy as np
from upath import UPath

from dimred_dask.commands.common.outcome import outcome_notes, settled_outcome
from dimred_dask.commands.common.preparation import Preparation
from dimred_dask.commands.common.roles import batch_notes, samples_of
from dimred_dask.commands.common.thresholds import goal_of, require_threshold
from dimred_dask.commands.common.workplace import Workplace
from dimred_dask.commands.search.corruption import with_corruption
from dimred_dask.commands.search.defaults import with_suitable_design
from dimred_dask.commands.search.plan import Plan, make_plan, uses_auto
from dimred_dask.data.dataset import Dataset
from dimred_dask.data.images.pictures import Corrupted
from dimred_dask.data.names import rows_where
from dimred_dask.data.store import EMBEDDINGS
from dimred_dask.engine.candidates import Candidate
from dimred_dask.engine.engine import Engine
from dimred_dask.engine.folds import TRAIN
from dimred_dask.errors import InputError
from dimred_dask.metrics.metric import Metric
from dimred_dask.metrics.ranking import ROC_AUC
from dimred_dask.metrics.scorers import require_scorable
from dimred_dask.metrics.verification import EER
from dimred_dask.model.model import Model
from dimred_dask.model.training import LastFits
from dimred_dask.settings.study import Study
from dimred_dask.steps.samples import Samples
from dimred_dask.storage.manifests import WORK
from dimred_dask.storage.paths import locate
from dimred_dask.targets.classes import Classes
from dimred_dask.validation.class_sizes import require_labels
from dimred_dask.validation.decoys import independent_rows
from dimred_dask.validation.held_out import pools
from dimred_dask.validation.nested import OVERALL
from dimred_dask.validation.selection.calibrating import Calibrator
from dimred_dask.validation.selection.halving import Halving
from dimred_dask.validation.selection.racing import Racing
from dimred_dask.validation.selection.strategies import Contests, Strategy
from dimred_dask.validation.splits import Splits, make_splits
from dimred_dask.validation.unseen_classes import splits_of_people


@dataclass(frozen=True, eq=False)
class Search:
    prepared: Preparation
    splits: Splits
    plan: Plan
    strategy: Strategy
    engine: Engine
    fits: LastFits
    corrupted: Corrupted | None
    finished_models: dict[Candidate, Model] = field(default_factory=dict)

    @property
    def study(self) -> Study:
        """With every default spelled out."""
        return self.plan.study

    @property
    def contests(self) -> Contests:
        return self.plan.by_method | {OVERALL: self.plan.candidates}


def set_up(
    study: Study, data: Dataset, name: str, place: Workplace, work: UPath, scratch: UPath
) -> Search:
    """Split the samples, size the grids, and check every value. Fits are kept in `work`."""
    asked = study
    scoring = EER.name if study.validation.unseen_classes else study.scoring
    study = study.model_copy(update={"outcome": settled_outcome(data, study, scoring)})
    if study._sets_a_threshold and study.outcome == Classes.outcome:
        study = study.model_copy(update={"scoring": study.scoring or ROC_AUC.name})
    metric = study._metric
    study = study.model_copy(update={"scoring": study.scoring or metric.name})
    samples = _with_outer_splits(samples_of(data, study), data, study)
    place.note(*outcome_notes(data, asked, samples.target))
    require_labels(samples, name, "a search")
    prepared = Preparation.of(samples, data, study, name, place.notes)
    require_scorable(metric, prepared.samples.target)
    if metric.matches:
        prepared.group_by_person()
    else:
        prepared.group(study.validation)
    if metric.judges_a_classifier:
        prepared.settle_the_unit()
    samples = prepared.samples
    designed, design_notes = with_suitable_design(study, samples)
    splits = (splits_of_people if metric.matches else make_splits)(samples, designed.validation)
    pooling_notes = _pooling_notes(metric, samples, splits)
    plan = _checked_plan(designed, prepared, splits)
    steps = [step for candidate in plan.candidates for step in candidate.preprocess]
    strategy = _strategy(plan.study)
    seen, corrupted = with_corruption(samples, data, plan.study, steps, place.work / EMBEDDINGS)
    place.note(*design_notes, *splits.notes, *pooling_notes)
    prepared.note_the_steps(steps, automatic=uses_auto(study))
    place.note(*plan.notes)
    if not metric.matches:
        prepared.check_label_leakage()
    place.note(*batch_notes(samples, steps))
    if study.prevalence is not None:
        _require_prevalence_fits(plan.study, splits)
        prepared.note_prevalence(study.prevalence)
    if study._sets_a_threshold and not (plan.study.calibrate and splits.final.inner):
        require_threshold(study, None)
    if study.fdr:
        independent_rows(samples, splits.final.fold.train)
    engine = Engine(seen, strategy.trial(), work, scratch)
    fits = LastFits(engine, plan.classifier_options, data)
    return Search(prepared, splits, plan, strategy, engine, fits, corrupted)


def shared_work(study: Study) -> UPath:
    """Where finished fits are kept."""
    return locate(study.work) if study.work else locate(study.out) / WORK


def _with_outer_splits(samples: Samples, data: Dataset, study: Study) -> Samples:
    """Add the columns by which a user chose the folds, or the test set."""
    roles = data.origin.roles
    columns = dict(samples.columns)
    if study.validation.test_where is not None:
        name = roles["test"]
        value = study.validation.test_condition[1]
        columns["test"] = rows_where(data.columns[name], value, name)
        if np.all(columns["test"]):
            raise InputError(f"Every sample has {name}={value}, which leaves none to train on.")
    if data.folds is not None and not ("test" in columns and roles["test"] == roles.get("fold")):
        columns["fold"] = data.folds
    return replace(samples, columns=columns)


def _pooling_notes(metric: Metric, samples: Samples, splits: Splits) -> list[str]:
    is_pooled = pools(metric, samples.target, [nest.fold for nest in splits.outer])
    if metric.pools_folds or not is_pooled:
        return []
    fault = "hold one class" if samples.has_classes else "are too small for a score"
    return [
        f"Some test folds {fault}, so {metric.scale().title} is taken over the pooled "
        "predictions of all folds. Where the signal is weak, that runs low."
    ]


def _checked_plan(study: Study, prepared: Preparation, splits: Splits) -> Plan:
    """The checks of the design try the first method's steps, and may change those of `auto`."""

    def planned() -> Plan:
        return make_plan(study, prepared.samples, splits, prepared.reading, prepared.data)

    plan = planned()
    chains = [candidate.checked_steps for candidate in plan.candidates]
    prepared.require_usable(chains)
    if study._metric.matches:  # The other checks ask how well the trained classes are told apart.
        return plan
    trained = splits.final.fold.roles == TRAIN
    if prepared.check_depth(chains[0], trained, automatic=uses_auto(study)):
        plan = planned()
    first_folds = [nest.fold for nest in splits.outer if nest.fold.repeat == 0]
    prepared.check_batches(plan.candidates[0].checked_steps, first_folds)
    return plan


def _strategy(study: Study) -> Strategy:
    kind = {"full": Strategy, "racing": Racing, "halving": Halving}[study.strategy]
    return kind(
        study._metric,
        default_method=study.incumbent or None,
        calibrator=Calibrator(study.prevalence, goal_of(study)) if study.calibrate else None,
        smallest=study.prefer == "smallest",
    )


def _require_prevalence_fits(study: Study, splits: Splits) -> None:
    if not (study.calibrate and splits.final.inner):
        raise InputError("--prevalence needs calibrated probabilities, and so inner folds.")
    if study._metric.judges_calibration:
        raise InputError(
            f"{study._metric.scale().title} would judge probabilities for another prevalence by "
            "these samples' own. Search without --prevalence, and give that to apply or evaluate."
        )
