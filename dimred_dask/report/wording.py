"""The verdict in words, for the report, the terminal and the Prefect UI alike."""

from collections import Counter
from typing import Any

import pandas as pd

from dimred_dask.data.corruption import Corruption
from dimred_dask.data.images.networks import Network
from dimred_dask.data.names import in_natural_order
from dimred_dask.metrics.metric import METRICS
from dimred_dask.report import method_names as plain

Summary = dict[str, Any]

SCORINGS = {name: metric.wording for name, metric in METRICS.items()}
WHOLE_SEARCH = "whole search"
_MUCH_FEWER = 0.6  # of the saved model's samples, below which a figure is not that model's
_MAX_LISTED = 8


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}%"


def span(interval: dict[str, float]) -> str:
    return f"{percent(interval['low'])} to {percent(interval['high'])}"


def gap(interval: dict[str, float] | None) -> str:
    """A paired difference in points, starred if its interval leaves out 0."""
    if interval is None:
        return ""
    score, low, high = (100 * interval[key] for key in ("score", "low", "high"))
    digits = next((n for n in (1, 2, 3) if high - low >= 2 * 10**-n), 4)
    star = " *" if low > 0 or high < 0 else ""
    return f"{score:+.{digits}f} ({low:+.{digits}f} to {high:+.{digits}f}){star}"


def settings_text(params: dict[str, Any] | None) -> str:
    return ", ".join(f"{key}={value}" for key, value in (params or {}).items())


def filled_columns(rows: list[dict[str, Any]]) -> list[str]:
    return [name for name in rows[0] if any(row[name] != "" for row in rows)]


def alarms(summary: Summary) -> list[str]:
    """What a reader must know before the verdict."""
    found = [*summary.get("alarms", []), *batch_alarms(summary["confounders"] or [])]
    if plain.is_control(summary["best"]["method"]):
        found.append(
            "Warning: the control won. Features drawn at random did as well as any that a method "
            "chose, so the saved model's features are no finding."
        )
    return found


def batch_alarms(confounders: list[dict[str, Any]]) -> list[str]:
    """Of the technical columns that predict the label, and that no other alarm has named."""
    unnamed = [entry for entry in confounders if not entry.get("allowed")][:_MAX_LISTED]
    if not unnamed:
        return []
    listed = ", ".join(f"{entry['column']!r} ({percent(entry['score'])})" for entry in unnamed)
    alarm = f"Warning: the label can partly be told from {listed} alone, in balanced accuracy."
    if "across" not in unnamed[0]:
        return [f"{alarm} The model may have learnt that, and not the label."]
    return [
        f"{alarm} The score does not seem to rest on a batch effect: a quick model has "
        f"{unnamed[0]['within']:.0%} in ordinary folds, and {unnamed[0]['across']:.0%} with whole "
        "batches held out. Single features may still mark the batch."
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    """What to use, how well it will do, and how sure that is."""
    estimate, method = summary["estimate"], summary["best"]["method"]
    sure = f"The true figure is likely (95%) to lie from {span(estimate)}"
    if _beats_chance(summary):
        advice = f"Use {method}: {_recipe_text(summary)}."
        if ties := len(summary["ties"]):
            sure += f", and {ties:,} other setting{'s' * (ties > 1)} cannot be told from this one"
    else:
        advice = (
            "No method is recommended: this data does not show that any beats guessing. The "
            f"saved model is {method}: {_recipe_text(summary)}."
        )
    if summary["permutation"]:
        sure += f" (against shuffled labels, p = {summary['permutation']['p_value']:.3g})"
    return [
        advice,
        _expectation(summary),
        f"{sure}.",
        *_other_choices(summary),
        *_shared_subjects(summary),
        *_spoiling(summary),
        *_tie_break(summary),
        *_by_part(summary),
        *_by_batch(summary),
        *_versus_covariates(summary),
    ]


def fold_winners(summary: Summary) -> str:
    """What the outer folds chose, as in "lda with knn in 3, ridge in 2"; "" if it is not known."""
    chosen = Counter(
        (fold["method"], fold["classifier"]) for fold in summary["by_fold"] if "method" in fold
    )
    return ", ".join(
        f"{method} in {count}"
        if classifier == "largest"
        else f"{method} with {classifier} in {count}"
        for (method, classifier), count in chosen.most_common()
    )


def _beats_chance(summary: Summary) -> bool:
    """By the permutation test if it could tell, and otherwise by the interval."""
    test = summary["permutation"]
    if test and test["p_value"] <= 0.05:
        return True
    return summary["estimate"]["low"] > summary["chance"]


def _other_choices(summary: Summary) -> list[str]:
    saved = summary["best"]["method"], summary["best"]["classifier"]
    folds = [fold for fold in summary["by_fold"] if "method" in fold]
    if all((fold["method"], fold["classifier"]) == saved for fold in folds):
        return []
    return [
        "That score, and the figures of each class, belong to the whole search and to no one "
        f"method: its folds chose {fold_winners(summary)}."
    ]


def _shared_subjects(summary: Summary) -> list[str]:
    if not (shared := summary["design"].get("shared_subjects")):
        return []
    column = shared["column"]
    if str(summary["design"]["test_where"]).lower().startswith(column.lower()):
        return []
    if str(summary["design"]["fold_column"]).lower() == column.lower():
        return []
    return [
        f"It holds for more samples of the same {shared['count']:,} subjects ({column}), whose "
        f"samples both train and test. For a new subject, hold one out with --test-where."
    ]


def evaluation_sentences(scores: Summary) -> list[str]:
    """How a saved model did on a labelled cohort."""
    estimate = scores["estimate"]
    sentences = [
        f"The model scores {percent(estimate['score'])} {SCORINGS[scores['scoring']]} on these "
        f"{scores['n_scored']:,} samples, where guessing gives {percent(scores['chance'])}.",
        f"The true figure is likely (95%) to lie from {span(estimate)}.",
        *_by_batch(scores),
    ]
    if rejected := scores["rejected"]:
        strangers = percent(rejected["strangers"])
        sentences.append(
            f"It rejects {percent(rejected['known'])} of them"
            + ", which count as errors" * (scores["scoring"] != "roc_auc")
            + (f"; and {strangers} of the samples of other classes." if strangers else ".")
        )
    return sentences


def class_rows(summary: Summary) -> list[dict[str, str]]:
    headings = {"sensitivity": "sensitivity", "specificity": "specificity", "auc": "AUC"}
    return [
        {"class": name}
        | {
            heading: f"{percent(own[key]['score'])} ({span(own[key])})" if own[key] else ""
            for key, heading in headings.items()
        }
        for name in in_natural_order(summary["by_class"] or {})
        for own in [summary["by_class"][name]]
    ]


def _spoiling(summary: Summary) -> list[str]:
    if not (damage := summary.get("corruption")):
        return []
    spoiled, clean = percent(damage["spoiled_score"]), percent(damage["clean_score"])
    scores = f" Those score {spoiled}, and the others {clean}." * bool(spoiled and clean)
    model = " The saved model has learnt from them too." * (damage["corrupt_in"] == "all")
    return [f"That holds with {_spoiled_text(damage)}.{scores}{model}"]


def _spoiled_text(damage: Summary) -> str:
    how = Corruption.parse(damage["corrupt"])
    samples = "all samples" if damage["corrupt_in"] == "all" else "the test samples"
    return f"{100 * how.share:g}% of {samples} spoiled by {how.wording}"


def _tie_break(summary: Summary) -> list[str]:
    if not (others := summary["tied_by_order"]):
        return []
    return [
        f"On the inner folds {', '.join(others)} scored the same, and the order of the methods "
        "broke the tie."
    ]


def _by_batch(summary: Summary) -> list[str]:
    parts = summary["by_batch"] or {}
    if sum(score is not None for score in parts.values()) < 2 or parts == summary.get("by_group"):
        return []
    return [f"By batch, the scores are {_scores_text(parts)}."]


def _versus_covariates(summary: Summary) -> list[str]:
    if (gain := summary["versus_covariates"]) is None:
        return []
    shown = (
        "so they add something" if gain["low"] > 0 else "so this data does not show that they help"
    )
    return [
        f"With only {' and '.join(summary['design']['covariates'])}, the score is "
        f"{percent(gain['alone'])}. "
        f"The features change that by {gap(gain).removesuffix(' *')} points, {shown}."
    ]


def _scores_text(parts: dict[Any, float | None]) -> str:
    if len(parts) <= _MAX_LISTED:
        return ", ".join(f"{name}: {percent(score) or 'none'}" for name, score in parts.items())
    scores = [score for score in parts.values() if score is not None]
    return f"from {percent(min(scores))} to {percent(max(scores))}"


def _expectation(summary: Summary) -> str:
    """The score, with the training size for which it holds."""
    design, guessing = summary["design"], f"where guessing gives {percent(summary['chance'])}"
    score = f"{percent(summary['estimate']['score'])} {SCORINGS[summary['scoring']]}"
    n_train, n_model = design["n_train"], design["n_model"]
    if design["kind"] == "test_where":
        return (
            f"Trained on {n_train:,} samples, it scores {score} on the {design['n_test']:,} with "
            f"{design['test_where']}, {guessing}. The saved model has not seen those."
        )
    few = design["kind"] == "holdout" and n_train < _MUCH_FEWER * n_model
    if few or design["kind"] == "train_per_class":
        return (
            f"Trained on {n_train:,} samples, the search scores {score} on new samples like these, "
            f"{guessing}. The saved model trains on all {n_model:,}, which this run does not score."
        )
    verb = "Expect" if _beats_chance(summary) else "The search scores"
    return (
        f"{verb} {score} on new samples like these, {guessing}. That is for training on "
        f"{n_train:,} samples; the saved model has all {n_model:,}."
    )


def _by_part(summary: Summary) -> list[str]:
    """The scores of a user's own groups or folds; and of any folds that the headline leaves."""
    folds = [fold for fold in summary["by_fold"] if fold["repeat"] == 0]
    parts, unit = summary["by_group"], "group"
    if not folds:
        return []
    if not parts or "name" in folds[0]:
        parts, unit = {f.get("name", f["fold"] + 1): f["score"] for f in folds}, "fold"
    scores, pooled = [s for s in parts.values() if s is not None], summary["estimate"]["score"]
    outside = len(scores) > 1 and not min(scores) - 5e-4 <= pooled <= max(scores) + 5e-4
    outside &= unit == "group" or summary["folds"]["repeats"] == 1
    if len(scores) < 2 or not (outside or unit == "group" or "name" in folds[0]):
        return []
    warning = (
        f" The pooled figure lies outside their range, since the {unit}s differ in their mix of "
        f"classes. For a new {unit}, go by these."
    )
    return [f"By {unit}, the scores are {_scores_text(parts)}.{warning * outside}"]


def ranked_methods(summary: Summary) -> list[tuple[str, Summary]]:
    """Best first, and the control last."""
    methods = summary["methods"].items()
    return sorted(methods, key=lambda own: (plain.is_control(own[0]), -(own[1]["score"] or -1)))


def method_rows(summary: Summary) -> list[dict[str, str]]:
    """The whole search, and then the methods, each beside the choices that earned its score."""
    methods = [(WHOLE_SEARCH, summary["estimate"]), *ranked_methods(summary)]
    n_won = Counter({name: entry["folds_won"] for name, entry in summary["methods"].items()})
    winners = ", ".join(f"{name} in {count}" for name, count in n_won.most_common() if count)
    return [
        {
            "method": plain.marked(name),
            "score": percent(entry["score"]) or "failed",
            "95% interval": "" if entry["score"] is None else span(entry),
            "vs none": gap(entry.get("versus_none")),
            "vs lda": gap(entry.get("versus_lda")),
            "vs covariates": gap(entry.get("versus_covariates")),
            "folds chose": winners if name == WHOLE_SEARCH else _sizes(entry.get("chosen", [])),
        }
        for name, entry in methods
    ]


def _sizes(choices: list[dict[str, Any]]) -> str:
    """The sizes that were chosen, as in "20 to 500 features"."""
    table, parts = pd.DataFrame(choices), []
    for key in table:
        sizes = pd.to_numeric(table[key], errors="coerce").dropna()
        noun = plain.parameter(str(key))
        if noun not in ("features", "dimensions"):
            continue
        ends = [f"{size:.0%}" if size < 1 else f"{size:,.0f}" for size in sorted(sizes)]
        if any(key in choice and choice[key] is None for choice in choices):
            ends.append("all")
        amounts = " to ".join(dict.fromkeys([ends[0], ends[-1]]))
        parts.append(f"{amounts} {noun[:-1] if amounts == '1' else noun}")
    return ", ".join(parts)


def methods_paragraph(summary: Summary, n_points: int) -> str:
    """A description of the analysis, for the user's paper."""
    folds, best, design = summary["folds"], summary["best"], summary["design"]
    inner = {0: "no inner split", 1: "one inner split"}.get(folds["inner"])
    inner = inner or f"{folds['inner']} stratified inner folds"
    repeats = f", repeated {folds['repeats']} times" if folds["repeats"] > 1 else ""
    groups = (
        f", keeping each of {summary['n_groups']:,} groups whole" if summary["n_groups"] else ""
    )
    unit = "groups" if summary["n_groups"] else "samples"
    sizes = f"{design['n_train']:,} samples to train and {design['n_test']:,} to test"
    outer = {
        "folds": f"{folds['outer']} stratified outer folds",
        "fold_column": f"{folds['outer']} outer folds given by the column {design['fold_column']}",
        "holdout": f"one stratified random split ({sizes})",
        "test_where": f"a fixed test set, the samples with {design['test_where']} ({sizes})",
        "train_per_class": f"{design['train_per_class']} random training {unit} of each class "
        f"({sizes})",
    }[design["kind"]]
    settings = "one setting" if n_points == 1 else f"{n_points:,} settings"
    last = "the training samples" if design["kind"] == "test_where" else "all samples"
    rule = f" Another method replaced {design['incumbent']} only on clear evidence."
    rule *= design["incumbent"] is not None
    if design["prefer"] == "smallest":
        rule += " Of the settings within one standard error of the best, we took the smallest."
    if design.get("strategy") == "halving":
        rule += " Weak settings were dropped early, by successive halving within each outer fold."
    if rough := summary.get("approximations"):
        rule += f" The fits of {', '.join(rough)} were approximate."
    if design["covariates"]:
        rule += f" Every classifier was also given {', '.join(design['covariates'])}."
    if damage := summary.get("corruption"):
        rule += f" All methods met the same damage, with {_spoiled_text(damage)}."
    if network := summary.get("network"):
        rule += f" The features were those of the pretrained network {Network(**network)}."
    wide = summary["scoring"] in ("roc_auc", "kmeans_nmi") and summary["format"] > 1
    part = "a quarter of" if wide else "half"
    uneven = max(summary["classes"].values()) > 2 * min(summary["classes"].values())
    rare = ", widened if a rare class required it"
    rare *= uneven and summary["scoring"] == "balanced_accuracy" and summary["format"] > 1
    if summary.get("alarms"):
        rule += f" We overruled these checks of the design: {', '.join(summary['allow'])}."
    calibrated = " Probabilities were calibrated on the inner folds." * design["calibrated"]
    return (
        f"We tried {settings} of {', '.join(summary['methods'])} on "
        f"{summary['n_samples']:,} samples with "
        f"{summary['n_features']:,} features and {len(summary['classes'])} classes, using "
        f"dimred-dask {summary['versions']['dimred-dask']}. Validation was nested, with "
        f"{outer}{repeats}, and {inner}{groups}. "
        "Preprocessing, reduction and classifier were "
        "fitted on training samples only, and the method and its settings were chosen on inner "
        f"folds alone.{rule}{calibrated} "
        f"The whole procedure reached {percent(summary['estimate']['score'])} "
        f"{SCORINGS[summary['scoring']]} (95% interval {span(summary['estimate'])}: Wilson's, on "
        f"{part} the effective number of {unit}{rare}). "
        f"Run on {last}, it chose {_recipe_text(summary)} "
        f"({settings_text(best['params']) or 'default settings'}; preprocessing: "
        f"{', '.join(best['preprocess']) or 'none'})."
    )


def _recipe_text(summary: Summary) -> str:
    best, design = summary["best"], summary["design"]
    noun = "pixels" if design["images"] else "features"
    return f"{plain.recipe(best['method'], best['params'], noun)}, with {design['classifier']}"
