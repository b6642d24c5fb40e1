"""A search's verdict in words, and its table of methods."""

from collections import Counter
from typing import Any

import pandas as pd

from dimred_dask.commands.search.choice import why_chosen
from dimred_dask.data.corruption import Corruption
from dimred_dask.methods.controls import is_control
from dimred_dask.metrics.scale import Scale
from dimred_dask.report.digest import Rows
from dimred_dask.report.method_names import marked, parameter_title, recipe
from dimred_dask.report.verification import verification_sentences
from dimred_dask.report.wording import (
    WHOLE_SEARCH,
    Summary,
    batch_alarms,
    by_batch_sentences,
    chance_text,
    confidence_interval_text,
    counted,
    in_a_list,
    outcome_sentences,
    scale_of,
    scores_text,
    unit_text,
)
from dimred_dask.steps.preprocessing.pictures import AUGMENT, ILLUMINATION
from dimred_dask.steps.registry import BASELINES

_UNSAID = ("largest", "direct", "regression")  # predictors that go without saying
STOPPED_TEXT = (
    "Tuning stopped early for methods that could not win. Each was still trained on all of a "
    "fold's samples, and scored on held-out ones. --strategy full tunes them all to the end."
)
_PICTURE_STEPS = {ILLUMINATION: "in even light", AUGMENT: "with shifted and mirrored copies"}
_MUCH_FEWER = 0.6  # of the saved model's samples, below which a figure is not that model's


def search_alarms(summary: Summary) -> list[str]:
    """What a reader must know before the verdict."""
    alarms = [*summary["alarms"], *batch_alarms(summary["confounders"])]
    if is_control(summary["best"]["method"]):
        alarms.append(
            "Warning: the control won. Features drawn at random did as well as any that a method "
            "chose, so the saved model's features are no finding."
        )
    return alarms


def search_verdict(summary: Summary) -> list[str]:
    """What to use, how well it will do, and how sure that is."""
    by_batch = [] if summary["by_batch"] == summary["by_group"] else by_batch_sentences(summary)
    return [
        _advice(summary),
        _expectation(summary),
        _uncertainty(summary),
        *outcome_sentences(summary),
        *verification_sentences(summary),
        *(why_chosen(summary) if _beats_chance(summary) else ()),
        *_other_choices(summary),
        *_shared_subjects(summary),
        *_corruption(summary),
        *_by_part(summary),
        *by_batch,
        *_versus_covariates(summary),
        *_versus_one_assay(summary),
        *_stable_features(summary),
        *_more_samples(summary),
    ]


def fold_winners(summary: Summary) -> str:
    """What the outer folds chose, as in "lda with knn in 3, ridge in 2"; "" if it is not known."""
    winners = []
    for (method, classifier), count in _choices(summary).most_common():
        name = (
            method
            if classifier in _UNSAID or summary["verification"]
            else f"{method} with {classifier}"
        )
        winners.append(f"{name} in {count}")
    return ", ".join(winners)


def method_title(summary: Summary, name: str) -> str:
    is_chosen = name == summary["best"]["method"] and len(summary["methods"]) > 1
    return f"{name} (chosen)" if is_chosen else marked(name)


def ranked_methods(summary: Summary) -> dict[str, Summary]:
    """Best first, and the control last."""
    sign = scale_of(summary).sign

    def place(name: str) -> tuple:
        score = summary["methods"][name]["score"]
        return is_control(name), score is None, -sign * (score or 0)

    return {name: summary["methods"][name] for name in sorted(summary["methods"], key=place)}


def method_rows(summary: Summary) -> Rows:
    """The whole search, and then the methods, each beside the choices that earned its score."""
    scale = scale_of(summary)
    n_won = Counter({name: entry["folds_won"] for name, entry in summary["methods"].items()})
    winners = ", ".join(f"{name} in {count}" for name, count in n_won.most_common() if count)
    rows = []
    for name, entry in ({WHOLE_SEARCH: summary["estimate"]} | ranked_methods(summary)).items():
        row = {
            "method": method_title(summary, name),
            "score": scale.text(entry["score"]) or "failed",
            "95% interval": "" if entry["score"] is None else scale.span(entry),
        }
        for baseline in ("none", "lda", "covariates") if summary["classes"] else BASELINES:
            row[f"vs {baseline}"] = _starred_difference(entry.get(f"versus_{baseline}"), scale)
        row["folds chose"] = winners if name == WHOLE_SEARCH else _sizes(entry.get("chosen", []))
        row["tuning stopped"] = _how_far(entry.get("stopped"))
        rows.append(row)
    return rows


def saved_model_text(summary: Summary) -> str:
    best = summary["best"]
    design = summary["design"]
    noun = "pixels" if design["images"] else "features"
    text = recipe(best["method"], best["params"], noun)
    if summary["panel"] and not any(key.endswith("n_features_to_select") for key in best["params"]):
        text = f"a panel of {summary['panel']['size']:,} markers, then {text}"
    if learnt := [_PICTURE_STEPS[step] for step in best["preprocess"] if step in _PICTURE_STEPS]:
        text += f" on pictures {' and '.join(learnt)}"
    if summary["verification"]:
        return f"{text}, matched by cosine"
    return text if best["classifier"] == "direct" else f"{text}, with {design['classifier']}"


def corruption_text(corruption: Summary) -> str:
    how = Corruption.parse(corruption["corrupt"])
    samples = "all samples" if corruption["corrupt_in"] == "all" else "the test samples"
    return f"{100 * how.share:g}% of {samples} corrupted by {how.wording}"


def _beats_chance(summary: Summary) -> bool:
    """By the permutation test if it could tell, and otherwise by the interval."""
    test = summary["permutation"]
    if test and test["p_value"] <= 0.05:
        return True
    if scale_of(summary).greater_is_better:
        return summary["estimate"]["low"] > summary["chance"]
    return summary["estimate"]["high"] < summary["chance"]


def _advice(summary: Summary) -> str:
    method = summary["best"]["method"]
    if _beats_chance(summary):
        return f"Use {method}: {saved_model_text(summary)}."
    return (
        "No method is recommended: this data does not show that any beats chance. The saved model "
        f"is {method}: {saved_model_text(summary)}."
    )


def _expectation(summary: Summary) -> str:
    """The score, with the training size for which it holds."""
    design = summary["design"]
    scale = scale_of(summary)
    score = f"{scale.text(summary['estimate']['score'])} {scale.title}"
    chance = chance_text(summary)
    unit = unit_text(summary)
    n_train = design["n_train"]
    n_model = design["n_model"]
    if design["kind"] == "test_where":
        tested = f"{design['n_test']:,} groups" if unit == "groups" else f"{design['n_test']:,}"
        return (
            f"Trained on {n_train:,} samples, it scores {score} on the {tested} with "
            f"{design['test_where']}, {chance}. The saved model has not seen those."
        )
    trains_on_few = design["kind"] == "holdout" and n_train < _MUCH_FEWER * n_model
    if trains_on_few or design["kind"] == "train_per_class":
        return (
            f"Trained on {n_train:,} samples, the search scores {score} on new {unit} like these, "
            f"{chance}. The saved model trains on all {n_model:,}, which this run does not score."
        )
    verb = "Expect" if _beats_chance(summary) else "The search scores"
    return (
        f"{verb} {score} on new {unit} like these, {chance}. That is for training on "
        f"{n_train:,} samples; the saved model has all {n_model:,}."
    )


def _uncertainty(summary: Summary) -> str:
    sentence = confidence_interval_text(summary)
    if summary["permutation"]:
        sentence += f" (permutation test: p = {summary['permutation']['p_value']:.3g})"
    return f"{sentence}."


def _choices(summary: Summary) -> Counter:
    """How many outer folds chose each method and classifier."""
    return Counter((f["method"], f["classifier"]) for f in summary["by_fold"] if f["method"])


def _other_choices(summary: Summary) -> list[str]:
    saved = summary["best"]["method"], summary["best"]["classifier"]
    if _choices(summary).keys() <= {saved}:
        return []
    others = "figures of each class" if summary["by_class"] else "other figures"
    return [
        f"That score, and the {others}, belong to the whole search and to no one method: its "
        f"folds chose {fold_winners(summary)}."
    ]


def _shared_subjects(summary: Summary) -> list[str]:
    design = summary["design"]
    shared = design["shared_subjects"]
    if not shared:
        return []
    column = shared["column"]
    if str(design["test_where"]).lower().startswith(column.lower()):
        return []
    if str(design["fold_column"]).lower() == column.lower():
        return []
    return [
        f"It holds for more samples of the same {shared['count']:,} subjects ({column}), whose "
        f"samples both train and test. For a new subject, hold one out with --test-where."
    ]


def _corruption(summary: Summary) -> list[str]:
    corruption = summary["corruption"]
    if not corruption:
        return []
    sentence = f"That holds with {corruption_text(corruption)}."
    corrupted = scale_of(summary).text(corruption["spoiled_score"])
    clean = scale_of(summary).text(corruption["clean_score"])
    if corrupted and clean:
        sentence += f" Those score {corrupted}, and the others {clean}."
    if corruption["corrupt_in"] == "all":
        sentence += " The saved model has learnt from them too."
    return [sentence]


def _by_part(summary: Summary) -> list[str]:
    """The scores of a user's own groups or folds; and of any folds that the headline leaves."""
    folds = [fold for fold in summary["by_fold"] if fold["repeat"] == 0]
    if not folds:
        return []
    are_named = "name" in folds[0]
    unit = "group" if summary["by_group"] and not are_named else "fold"
    parts = summary["by_group"]
    if unit == "fold":
        parts = {fold.get("name", fold["fold"] + 1): fold["score"] for fold in folds}
    scores = [score for score in parts.values() if score is not None]
    if len(scores) < 2:
        return []
    sentence = f"By {unit}, the scores are {scores_text(parts, scale_of(summary))}."
    cover_the_same = unit == "group" or summary["folds"]["repeats"] == 1
    is_within = min(scores) - 5e-4 <= summary["estimate"]["score"] <= max(scores) + 5e-4
    if cover_the_same and not is_within:
        return [
            f"{sentence} The pooled figure lies outside their range, since the {unit}s differ in "
            f"their mix of outcomes. For a new {unit}, go by these."
        ]
    return [sentence] if unit == "group" or are_named else []


def _versus_covariates(summary: Summary) -> list[str]:
    gain = summary["versus_covariates"]
    if gain is None:
        return []
    scale = scale_of(summary)
    return [
        f"With only {in_a_list(summary['design']['covariates'])}, the score is "
        f"{scale.text(gain['alone'])}. The features {_change(gain, scale)}."
    ]


def assay_rows(summary: Summary) -> Rows:
    """All matrices together, and then each alone with what joining the others gains."""
    if not summary["by_assay"]:
        return []
    scale = scale_of(summary)
    together = summary["assays_together"]
    entries = {
        "all together": together,
        **{f"{n} alone": e for n, e in summary["by_assay"].items()},
    }
    if together["best_alone"]:
        entries["the best alone, by inner folds"] = together["best_alone"]
    return [
        {
            "matrix": name,
            "features": f"{entry['n_features']:,}" if "n_features" in entry else "",
            "samples": f"{entry['n_samples']:,}" if "n_samples" in entry else "",
            "score": scale.text(entry["score"]) or "failed",
            "95% interval": "" if entry["score"] is None else scale.span(entry),
            "gain of joining": _starred_difference(entry.get("gain"), scale),
        }
        for name, entry in entries.items()
    ]


def _versus_one_assay(summary: Summary) -> list[str]:
    best = (summary["assays_together"] or {}).get("best_alone")
    if not best:
        return []
    scale = scale_of(summary)
    return [
        f"With the best single matrix, {summary['assays_together']['method']} scores "
        f"{scale.text(best['score'])}. The others {_change(best['gain'], scale)}."
    ]


def _stable_features(summary: Summary) -> list[str]:
    stable = summary["stable"]
    if not stable:
        return []
    rate = f"a false discovery rate of {100 * stable['fdr']:g}%"
    if not stable["n_selected"]:
        return [f"No feature passes {rate}."]
    return [f"{counted(stable['n_selected'], 'feature')} can be listed at {rate}; see stable.csv."]


def _more_samples(summary: Summary) -> list[str]:
    curve = summary["learning_curve"]
    if not curve:
        return []
    gain = curve["gain"]
    if not gain:
        return ["The samples are too few for a learning curve."]
    scale = scale_of(summary)
    rises = gain["low"] > 0 if scale.greater_is_better else gain["high"] < 0
    conclusion = "More may well help." if rises else "That does not show that more would help."
    return [
        f"From {gain['from']:,} training samples to {curve['points'][-1]['n_train']:,}, the score "
        "of "
        f"{curve['method']} changes by {scale.difference(gain)}. {conclusion}"
    ]


def _change(gain: Summary, scale: Scale) -> str:
    helps = gain["low"] > 0 if scale.greater_is_better else gain["high"] < 0
    conclusion = "so they add something" if helps else "so this data does not show that they help"
    points = " points" if scale.is_percentage else ""
    return f"change that by {scale.difference(gain)}{points}, {conclusion}"


def _starred_difference(interval: dict[str, float] | None, scale: Scale) -> str:
    if interval is None:
        return ""
    leaves_out_zero = interval["low"] > 0 or interval["high"] < 0
    return scale.difference(interval) + (" *" if leaves_out_zero else "")


def _how_far(stopped: Summary | None) -> str:
    if stopped is None:
        return ""
    text = f"at {stopped['n_train']:,} samples"
    if stopped["n_folds"]:
        text = f"after {counted(stopped['n_folds'], 'inner fold')}"
    if stopped["n_nests"] < stopped["of_nests"]:
        text += f", {stopped['n_nests']} times in {stopped['of_nests']}"
    return text


def _sizes(choices: list[dict[str, Any]]) -> str:
    """The sizes that were chosen, as in "20 to 500 features"."""
    table = pd.DataFrame(choices)
    parts = []
    for key in table:
        noun = parameter_title(str(key))
        if noun not in ("features", "dimensions"):
            continue
        sizes = pd.to_numeric(table[key], errors="coerce").dropna()
        ends = [f"{size:.0%}" if size < 1 else f"{size:,.0f}" for size in sorted(sizes)]
        if any(key in choice and choice[key] is None for choice in choices):
            ends.append("all")
        amounts = " to ".join(dict.fromkeys([ends[0], ends[-1]]))
        parts.append(f"{amounts} {noun[:-1] if amounts == '1' else noun}")
    return ", ".join(parts)
