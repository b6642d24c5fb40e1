"""Words and rows that the results of several commands share."""

from typing import Any

from dimred_dask.data.names import in_natural_order
from dimred_dask.metrics.scale import PERCENT, Scale, in_figures
from dimred_dask.report.digest import Rows

Summary = dict[str, Any]

WHOLE_SEARCH = "whole search"
_MOST_LISTED = 8
_BARE_HEADINGS = ("none", "label", "class", "y", "gnd", "target", "given label", "folder", "name")
_BARE_CLASSES = ("-1", "0", "1", "2", "true", "false", "yes", "no")


def scale_of(summary: Summary) -> Scale:
    return Scale(**summary["scale"])


def counted(count: int, noun: str) -> str:
    """Such as "1 setting" or "1,200 settings"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def in_a_list(names: list[str]) -> str:
    """Such as "age, sex and stage"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def settings_text(params: dict[str, Any] | None) -> str:
    return ", ".join(f"{key}={value}" for key, value in (params or {}).items())


def confidence_interval_text(summary: Summary) -> str:
    return f"The 95% confidence interval is {scale_of(summary).span(summary['estimate'])}"


def share_with_span(figure: dict[str, float]) -> str:
    return f"{figure['score']:.1%} ({PERCENT.span(figure)})"


def chance_text(summary: Summary) -> str:
    scale = scale_of(summary)
    text = f"where the chance level is {scale.text(summary['chance'])}"
    return text if scale.greater_is_better else f"{text} and lower is better"


def scores_text(parts: dict[Any, float | None], scale: Scale) -> str:
    if len(parts) <= _MOST_LISTED:
        return ", ".join(f"{name}: {scale.text(score) or 'none'}" for name, score in parts.items())
    scores = [score for score in parts.values() if score is not None]
    return f"from {scale.text(min(scores))} to {scale.text(max(scores))}"


def by_batch_sentences(summary: Summary) -> list[str]:
    parts = summary["by_batch"] or {}
    if sum(score is not None for score in parts.values()) < 2:
        return []
    return [f"By batch, the scores are {scores_text(parts, scale_of(summary))}."]


def batch_alarms(confounders: list[dict[str, Any]]) -> list[str]:
    """Of the technical columns that predict the label, and that no other alarm has named."""
    unnamed = [entry for entry in confounders if not entry.get("allowed")][:_MOST_LISTED]
    if not unnamed:
        return []
    listed = ", ".join(f"{entry['column']!r} ({entry['score']:.1%})" for entry in unnamed)
    alarm = f"Warning: the label can partly be told from {listed} alone, in balanced accuracy."
    if "across" not in unnamed[0]:
        return [f"{alarm} The model may have learnt that, and not the label."]
    return [
        f"{alarm} The score does not seem to rest on a batch effect: a quick model has "
        f"{unnamed[0]['within']:.0%} in ordinary folds, and {unnamed[0]['across']:.0%} with whole "
        "batches held out. Single features may still mark the batch."
    ]


def outcome_text(summary: Summary) -> str:
    """Completes "100 samples, ..."."""
    facts = summary["outcome_facts"]
    if summary["outcome"] == "continuous":
        return f"a continuous outcome, {facts['column']!r}"
    if summary["outcome"] == "survival":
        return f"a survival outcome, {facts['column']!r}"
    return f"{len(summary['classes']):,} classes"


def outcome_sentences(summary: Summary) -> list[str]:
    """How a test does at its threshold, how far off a measure is, or how risk groups differ."""
    facts = summary["outcome_facts"]
    if summary["operating_point"]:
        return _operating_point(summary)
    if facts.get("hazard_ratio"):
        ratio = facts["hazard_ratio"]
        return [
            f"The high risk group has {ratio['score']:.2f} times the hazard of the low one (95% "
            f"confidence interval {ratio['low']:.2f} to {ratio['high']:.2f}), from "
            f"{facts['n_events']:,} events."
        ]
    if "rmse" not in facts:
        return []
    sentence = (
        f"The root mean squared error is {in_figures(facts['rmse'])}, where the outcome's standard "
        f"deviation is {in_figures(facts['sd'])}."
    )
    if facts["coverage"]:
        sentence += (
            f" The 95% prediction intervals reach {in_figures(facts['half_width'])} to either "
            "side, "
            f"and held {facts['coverage']['score']:.1%} of the true values."
        )
    return [sentence]


def _operating_point(summary: Summary) -> list[str]:
    point = summary["operating_point"]

    def share(name: str) -> str:
        figure = point[name]
        return share_with_span(figure) if figure else "undefined"

    where = ""
    if point["threshold"] is not None:
        where = f", from a probability of {point['threshold']:.3g},"
    positive = class_titles(summary).get(point["positive"], point["positive"])
    return [
        f"As a test for {positive}{where} its sensitivity is {share('sensitivity')} and its "
        f"specificity {share('specificity')}. At a prevalence of {100 * point['prevalence']:.3g}%, "
        f"the PPV is {share('ppv')} and the NPV {share('npv')}."
    ]


def outcome_name(summary: Summary) -> str | None:
    """The heading of the labels, if it says anything."""
    column = summary["outcome_facts"].get("column")
    return None if str(column).lower() in _BARE_HEADINGS else column


def class_titles(summary: Summary) -> dict[str, str]:
    """For classes that are only 0 and 1, or yes and no: names with their column's."""
    column = outcome_name(summary)
    names = list(summary["classes"])
    are_bare = all(name.lower() in _BARE_CLASSES for name in names)
    return {name: f"{column} = {name}" for name in names} if column and are_bare else {}


def unit_text(summary: Summary) -> str:
    """What the score counts."""
    if summary["verification"]:
        return "people" if summary["design"]["images"] or summary["network"] else "classes"
    return "groups" if summary["score_by"] == "group" else "samples"


def external_validation_sentences(scores: Summary) -> list[str]:
    """How a saved model did on a labelled cohort."""
    scale = scale_of(scores)
    sentences = [
        f"The model scores {scale.text(scores['estimate']['score'])} {scale.title} on these "
        f"{scores['n_scored']:,} {unit_text(scores)}, {chance_text(scores)}.",
        f"{confidence_interval_text(scores)}.",
        *outcome_sentences(scores),
        *by_batch_sentences(scores),
    ]
    rejected = scores["rejected"]
    if rejected:
        sentence = f"It rejects {rejected['known']:.1%} of them, which count as wrong labels"
        if rejected["strangers"] is not None:
            sentence += f"; and {rejected['strangers']:.1%} of the samples of novel classes"
        sentences.append(f"{sentence}.")
    return sentences


def class_rows(summary: Summary) -> Rows:
    headings = {"sensitivity": "sensitivity", "specificity": "specificity", "auc": "AUC"}
    rows = []
    for name in in_natural_order(summary["by_class"] or {}):
        row = {"class": name}
        for key, heading in headings.items():
            figure = summary["by_class"][name][key]
            row[heading] = share_with_span(figure) if figure else ""
        rows.append(row)
    return rows
