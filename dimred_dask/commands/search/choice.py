"""Why a search chose its method over higher scores, and what the control's score means."""

from dimred_dask.methods.controls import CONTROL
from dimred_dask.report.wording import Summary, counted, in_a_list, scale_of

_MOST_NAMED = 3


def why_chosen(summary: Summary) -> list[str]:
    chosen = summary["best"]["method"]
    if summary["methods"][chosen]["score"] is None:
        return []
    return [*_over_higher_scores(summary, chosen), *_of_the_control(summary, chosen)]


def _over_higher_scores(summary: Summary, chosen: str) -> list[str]:
    sign = scale_of(summary).sign
    merits = {
        name: sign * entry["score"]
        for name, entry in summary["methods"].items()
        if entry["score"] is not None
    }
    higher = sorted(
        (name for name in merits if merits[name] > merits[chosen] + 1e-9), key=merits.__getitem__
    )[::-1]
    if not (higher or summary["tied_by_order"]):
        return []
    sentence = f"It is chosen {_reason(summary, chosen)}."
    if not higher:
        return [sentence]
    names = higher[:_MOST_NAMED]
    if len(higher) > _MOST_NAMED:
        names.append(counted(len(higher) - _MOST_NAMED, "other"))
    sentence += f" The outer folds, which may only judge, put {in_a_list(names)} higher"
    gaps = {name: summary["methods"][name].get("versus_chosen") for name in higher}
    if not all(gaps.values()):
        return [f"{sentence}."]
    clear = [name for name, gap in gaps.items() if gap["low"] * gap["high"] > 0]
    return [
        f"{sentence}; {in_a_list(clear)} clearly so." if clear else f"{sentence}, but within luck."
    ]


def _reason(summary: Summary, chosen: str) -> str:
    design = summary["design"]
    if not summary["folds"]["inner"]:
        return "by default, since there are no inner folds"
    if design["prefer"] == "smallest":
        return "as the smallest that the inner folds found as good as the best"
    if chosen == design["incumbent"]:
        return "as the default method, which no other beat on the inner folds by more than luck"
    if summary["tied_by_order"]:
        tied = in_a_list(summary["tied_by_order"])
        return f"by its place in the list: on the inner folds {tied} scored the same"
    return "for its lead on the inner folds"


def _of_the_control(summary: Summary, chosen: str) -> list[str]:
    control = summary["methods"].get(CONTROL, {})
    gap = control.get("versus_chosen")
    if not gap or summary["design"]["images"] or summary["network"]:
        return []
    scale = scale_of(summary)
    is_level = max(scale.sign * gap["low"], scale.sign * gap["high"]) >= 0
    beats_chance = (
        min(scale.sign * (control[end] - summary["chance"]) for end in ("low", "high")) > 0
    )
    if not (is_level and beats_chance):
        return []
    return [
        f"Features drawn at random score {scale.text(control['score'])}, which is not clearly "
        "worse. So the signal is spread widely, and the model's features are one list of many that "
        "would serve."
    ]
