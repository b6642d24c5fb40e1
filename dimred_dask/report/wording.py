"""The verdict in words, for the report, the terminal and the Prefect UI alike."""

from typing import Any

Summary = dict[str, Any]

SCORINGS = {
    "balanced_accuracy": "balanced accuracy",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "kmeans_accuracy": "k-means accuracy",
    "kmeans_nmi": "k-means NMI",
}
_CLASSIFIERS = {
    "1nn": "a nearest-neighbour classifier",
    "knn": "a 5-nearest-neighbour classifier",
    "centroid": "a nearest-centroid classifier",
    "logistic": "logistic regression",
}


def percent(score: float | None) -> str:
    return "" if score is None else f"{100 * score:.1f}%"


def span(interval: dict[str, float]) -> str:
    return f"{percent(interval['low'])} to {percent(interval['high'])}"


def gap(interval: dict[str, float] | None) -> str:
    """A paired difference in points, starred if its interval leaves out 0."""
    if interval is None:
        return ""
    score, low, high = (100 * interval[key] for key in ("score", "low", "high"))
    return f"{score:+.1f} ({low:+.1f} to {high:+.1f}){' *' if low > 0 or high < 0 else ''}"


def settings_text(params: dict[str, Any] | None) -> str:
    return ", ".join(f"{key}={value}" for key, value in (params or {}).items())


def verdict_sentences(summary: Summary) -> list[str]:
    """What to use, how well it will do, and how sure that is."""
    estimate, chance = summary["estimate"], summary["chance"]
    sure = f"The true figure is likely (95%) to lie from {span(estimate)}"
    if estimate["low"] <= chance:
        sure += ", so this data does not show that any method beats guessing"
    elif ties := len(summary["ties"]):
        sure += f", and {ties:,} other setting{'s' * (ties > 1)} cannot be told from this one"
    if summary["permutation"]:
        sure += f" (against shuffled labels, p = {summary['permutation']['p_value']:.3g})"
    return [
        f"Use {_recipe_text(summary['best'])}.",
        f"Expect {percent(estimate['score'])} {SCORINGS[summary['scoring']]} on new samples like "
        f"these, where guessing gives {percent(chance)}.",
        f"{sure}.",
    ]


def method_rows(summary: Summary) -> list[dict[str, str]]:
    """The table of methods, best first, as text."""
    methods = sorted(summary["methods"].items(), key=lambda item: -(item[1]["score"] or -1))
    return [
        {
            "method": name,
            "score": percent(entry["score"]) or "failed",
            "95% interval": "" if entry["score"] is None else span(entry),
            "vs none": gap(entry.get("versus_none")),
            "vs lda": gap(entry.get("versus_lda")),
            "best setting": settings_text(entry["params"]),
        }
        for name, entry in methods
    ]


def methods_paragraph(summary: Summary, n_points: int) -> str:
    """A description of the analysis, for the user's paper."""
    folds, best = summary["folds"], summary["best"]
    outer = "one held-out set" if folds["outer"] == 1 else f"{folds['outer']} outer folds"
    inner = "one inner split" if folds["inner"] == 1 else f"{folds['inner']} inner folds"
    repeats = f", repeated {folds['repeats']} times" if folds["repeats"] > 1 else ""
    groups = (
        f", keeping each of {summary['n_groups']:,} groups whole" if summary["n_groups"] else ""
    )
    unit = "groups" if summary["n_groups"] else "samples"
    settings = "one setting" if n_points == 1 else f"{n_points:,} settings"
    return (
        f"We tried {settings} of {', '.join(summary['methods'])} on "
        f"{summary['n_samples']:,} samples with "
        f"{summary['n_features']:,} features and {len(summary['classes'])} classes, using "
        f"dimred-dask {summary['versions']['dimred-dask']}. Validation was nested and stratified, "
        f"with {outer} and {inner}{repeats}{groups}. Preprocessing, reduction and classifier were "
        "fitted on training samples only, and the method and its settings were chosen on inner "
        f"folds alone. The whole procedure reached {percent(summary['estimate']['score'])} "
        f"{SCORINGS[summary['scoring']]} (95% interval {span(summary['estimate'])}: Wilson's, on "
        f"half the effective number of {unit}). Run on all samples, it chose {_recipe_text(best)}, "
        f"with preprocessing: {', '.join(best['preprocess']) or 'none'}."
    )


def _recipe_text(best: dict[str, Any]) -> str:
    settings = settings_text({k: v for k, v in best["params"].items() if k != "classifier"})
    method = "no reduction" if best["method"] == "none" else best["method"]
    return f"{method}{f' ({settings})' if settings else ''} with {_CLASSIFIERS[best['classifier']]}"
