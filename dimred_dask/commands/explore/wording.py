"""An exploration in words and rows."""

import shlex
from collections.abc import Iterator

import pandas as pd

from dimred_dask.commands.explore.associations import CLOSE
from dimred_dask.commands.explore.candidates import CONTROLS
from dimred_dask.methods.controls import CONTROL
from dimred_dask.report.digest import Rows
from dimred_dask.report.wording import Summary

_SHAKY = 0.5  # a stability
_DISTINCT = 0.25  # a silhouette
_RIVAL = 0.8  # of the best silhouette
_MOST_COLUMNS = 4
_MOST_MARKERS = 8


def alarms(summary: Summary) -> list[str]:
    found = []
    depth = summary["depth_association"] or 0
    if depth > CLOSE:
        found.append(
            f"Warning: the clusters follow the samples' total counts ({depth:.2f}, where 1 is a "
            "match). Library size alone can make such clusters."
        )
    for association in summary["associations"]:
        column = association["column"]
        is_named = column == summary["batch_column"]
        if (is_named or association.get("is_batch")) and association["score"] > CLOSE:
            naming = "" if is_named else f"--batch-column {shlex.quote(column)} "
            found.append(
                f"Warning: the clusters follow the batches, {column!r}, and may be a batch effect. "
                f"Try {naming}--preprocess auto,correct_batches."
            )
    return found


def verdict_sentences(summary: Summary) -> list[str]:
    return [*_on_clusters(summary), *_on_selectors(summary["methods"])]


def method_rows(summary: Summary) -> Rows:
    def text(value: float | None, form: str) -> str:
        return "" if value is None else format(value, form)

    def place(name: str) -> tuple:
        found = summary["methods"][name]
        return found["feature_stability"] is None, -(found["prediction"] or -1)

    rows = []
    for name in sorted(summary["methods"], key=place):
        found = summary["methods"][name]
        unit = "axes" if found["feature_stability"] is None else "features"
        rows.append(
            {
                "method": f"{name} (control)" if name in CONTROLS else name,
                "keeps": f"{found['width']:,} {unit}" if found["width"] else "",
                "held-out R\N{SUPERSCRIPT TWO}": text(found["prediction"], "z.1%") or "failed",
                "selection stability": text(found["feature_stability"], "z.0%"),
                "cluster stability": text(found["cluster_stability"], "z.2f"),
            }
        )
    return rows


def cluster_rows(summary: Summary, markers: pd.DataFrame, names: list[str]) -> Rows:
    """Each cluster's size, its first markers by these names, and the closest columns' values."""
    listed = pd.Series(names, markers.index).groupby(markers["cluster"]).agg(list)
    rows = []
    for number, size in enumerate(summary["sizes"], 1):
        cluster = str(number)
        highest = ", ".join(listed.get(cluster, [])[:_MOST_MARKERS]) or "no feature"
        row = {"cluster": cluster, "samples": f"{size:,}", "highest in": highest}
        for association in summary["associations"][:_MOST_COLUMNS]:
            row[f"its {association['column']}"] = association["by_cluster"].get(cluster, "")
        rows.append(row)
    return rows


def association_rows(summary: Summary) -> Rows:
    return [
        {"column": found["column"], "read as": found["kind"], "agreement": f"{found['score']:z.2f}"}
        for found in summary["associations"]
    ]


def _on_clusters(summary: Summary) -> list[str]:
    count = summary["n_clusters"]
    p = summary["p_value"]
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
    sizes = dict.fromkeys([min(summary["sizes"]), max(summary["sizes"])])
    sentences = [
        f"The data supports {count} clusters, of {' to '.join(f'{n:,}' for n in sizes)} samples: "
        "they divide it better than one Gaussian cloud of the same covariance can be divided "
        f"(p \N{LESS-THAN OR EQUAL TO} {p:.2f}).",
        " ".join(_on_their_quality(summary)),
    ]
    close = [found for found in summary["associations"] if found["score"] > CLOSE][:_MOST_COLUMNS]
    if close:
        listed = ", ".join(f"{found['column']!r} ({found['score']:.2f})" for found in close)
        sentences.append(f"They line up with {listed}, where 1 is a match and 0 is chance.")
    return sentences


def _on_their_quality(summary: Summary) -> Iterator[str]:
    silhouette = summary["silhouette"]
    yield f"Their silhouette is {silhouette:.2f}."
    if silhouette < _DISTINCT:
        yield "That is low, so their number is unsure."
    stability = summary["methods"].get("pca", {}).get("cluster_stability")
    if stability is not None and stability < _SHAKY:
        yield f"Two halves of the samples agree poorly on them ({stability:.2f} of 1)."
    partitions = [tried for tried in summary["tried"] if tried["silhouette"]]
    best = max(partitions, key=lambda tried: tried["silhouette"], default=None)
    least = summary["settings"].get("min_clusters", 2)
    if best and least <= best["clusters"] < summary["n_clusters"]:
        yield (
            f"It is higher for {best['clusters']} clusters ({best['silhouette']:.2f}), but all "
            f"{summary['n_clusters']} are plainly apart."
        )
    finer = [tried for tried in partitions if tried["clusters"] > summary["n_clusters"]]
    rival = max(finer, key=lambda tried: tried["silhouette"], default=None)
    if rival and rival["silhouette"] > _RIVAL * silhouette:
        yield (
            f"The best finer partition has {rival['clusters']} parts ({rival['silhouette']:.2f}); "
            f"--min-clusters {rival['clusters']} takes it."
        )


def _on_selectors(methods: Summary) -> list[str]:
    worked = {
        name: found for name, found in methods.items() if found["feature_stability"] is not None
    }
    control = worked.pop(CONTROL, None)
    if control is None or not worked:
        return []
    name, best = max(worked.items(), key=lambda pair: pair[1]["prediction"])
    figures = (
        f"its {best['width']:,} features explain {best['prediction']:.1%} of the others' variance "
        f"in held-out samples, and as many random ones {control['prediction']:.1%}"
    )
    pairs = zip(best["by_half"], control["by_half"], strict=True)
    if best["prediction"] < 0.01 or not all(selected > random for selected, random in pairs):
        return [f"No selector clearly beats random features. The best is {name}: {figures}."]
    return [f"The best selector is {name}, which beats random features on every half: {figures}."]
