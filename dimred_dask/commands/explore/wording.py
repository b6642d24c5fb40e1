"""An exploration in words and rows, for its page, the terminal and the Prefect UI alike."""

import pandas as pd

from dimred_dask.commands.explore.associations import CLOSE
from dimred_dask.report import method_names as plain
from dimred_dask.report.wording import Summary

Rows = list[dict[str, str]]

_SHAKY, _DISTINCT = 0.5, 0.25  # a stability and a silhouette
_RIVAL = 0.8  # of the best silhouette
_MOST_COLUMNS, _MOST_MARKERS = 4, 8


def alarms(summary: Summary) -> list[str]:
    depth = summary["depth_association"] or 0
    by_depth = (
        f"Warning: the clusters follow the samples' total counts ({depth:.2f}, where 1 is a "
        "match). Sequencing depth alone can make such clusters."
    )
    return [by_depth] * (depth > CLOSE) + [
        f"Warning: the clusters follow the batches, {own['column']!r}. Try --preprocess "
        "auto,correct_batches."
        for own in summary["associations"]
        if own["column"] == summary["batch_column"] and own["score"] > CLOSE
    ]


def verdict_sentences(summary: Summary) -> list[str]:
    return [*_on_clusters(summary), *_on_selectors(summary["methods"])]


def _on_clusters(summary: Summary) -> list[str]:
    count, p = summary["n_clusters"], summary["p_value"]
    if count == 1 and p > 0.01:
        return [
            "No distinct clusters were found: the samples divide no better than one Gaussian cloud "
            f"of the same covariance does (p = {p:.2f}; the level is 0.01)."
        ]
    if count == 1:
        return [
            "No distinct clusters were found. The samples are no single Gaussian cloud, but no gap "
            "divides them: they may form a gradient, or groups that overlap."
        ]
    width, sizes = summary["silhouette"], dict.fromkeys(sorted(summary["sizes"])[:: count - 1])
    sentences = [
        f"The data supports {count} clusters, of {' to '.join(f'{n:,}' for n in sizes)} samples: "
        "they divide it better than one Gaussian cloud of the same covariance can be divided "
        f"(p \N{LESS-THAN OR EQUAL TO} {p:.2f}).",
        f"Their silhouette is {width:.2f}."
        + " That is low, so their number is unsure." * (width < _DISTINCT),
    ]
    if touching := summary.get("n_touching"):  # Format 1 did not merge such clusters.
        sentences[-1] += (
            f" {'All' if touching == count else touching} of them run into a neighbour with no "
            "gap, and so may be cuts through a gradient."
        )
    stability = summary["methods"].get("pca", {}).get("cluster_stability")
    if stability is not None and stability < _SHAKY:
        sentences[-1] += f" Two halves of the samples agree poorly on them ({stability:.2f} of 1)."
    tried = [own | {"parts": own.get("clusters", own["parts"])} for own in summary["tried"]]
    finer = [own for own in tried if own["silhouette"] and own["parts"] > count]
    if rival := max(finer, key=lambda own: own["silhouette"], default=None):
        sentences[-1] += (
            f" The best finer partition has {rival['parts']} parts ({rival['silhouette']:.2f}); "
            f"--min-clusters {rival['parts']} takes it."
        ) * (rival["silhouette"] > _RIVAL * width)
    if close := [own for own in summary["associations"] if own["score"] > CLOSE][:_MOST_COLUMNS]:
        listed = ", ".join(f"{own['column']!r} ({own['score']:.2f})" for own in close)
        sentences.append(f"They line up with {listed}, where 1 is a match and 0 is chance.")
    return sentences


def _on_selectors(methods: Summary) -> list[str]:
    worked = {name: own for name, own in methods.items() if own["feature_stability"] is not None}
    if (control := worked.pop(plain.CONTROL, None)) is None or not worked:
        return []
    name, best = max(worked.items(), key=lambda pair: pair[1]["prediction"])
    figures = (
        f"its {best['width']:,} features explain {best['prediction']:.1%} of the others' variance "
        f"in held-out samples, and as many random ones {control['prediction']:.1%}"
    )
    pairs = zip(best["by_half"], control["by_half"], strict=True)
    if best["prediction"] < 0.01 or not all(own > random for own, random in pairs):
        return [f"No selector clearly beats random features. The best is {name}: {figures}."]
    return [f"The best selector is {name}, which beats random features on every half: {figures}."]


def method_rows(summary: Summary) -> Rows:
    def text(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    def place(pair: tuple[str, Summary]) -> tuple:
        return pair[1]["feature_stability"] is None, -(pair[1]["prediction"] or -1)

    return [
        {
            "method": f"{name} (control)" if name in ("variance", plain.CONTROL) else name,
            "keeps": text(own["width"], ",")
            + (" axes" if own["feature_stability"] is None else " features") * bool(own["width"]),
            "predicts": text(own["prediction"], "z.1%") or "failed",
            "same features": text(own["feature_stability"], "z.0%"),
            "same clusters": text(own["cluster_stability"], "z.2f"),
        }
        for name, own in sorted(summary["methods"].items(), key=place)
    ]


def cluster_rows(summary: Summary, markers: pd.DataFrame, names: list[str]) -> Rows:
    """Each cluster's size, its first markers by these names, and the closest columns' values."""
    listed = pd.Series(names, markers.index).groupby(markers["cluster"]).agg(list)
    return [
        {"cluster": code, "samples": f"{size:,}"}
        | {"highest in": ", ".join(listed.get(code, [])[:_MOST_MARKERS])}
        | {
            f"its {own['column']}": own["by_cluster"].get(code, "")
            for own in summary["associations"][:_MOST_COLUMNS]
        }
        for code, size in ((str(n), size) for n, size in enumerate(summary["sizes"], 1))
    ]


def association_rows(summary: Summary) -> Rows:
    return [
        {"column": own["column"], "read as": own["kind"], "agreement": f"{own['score']:z.2f}"}
        for own in summary["associations"]
    ]
