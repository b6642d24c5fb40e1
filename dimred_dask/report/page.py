"""Put the words, tables and figures together."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from upath import UPath

from dimred_dask.commands.compare import figures as comparison_figures
from dimred_dask.commands.compare import wording as comparison
from dimred_dask.commands.explore import wording as exploration
from dimred_dask.commands.search import figures as search_figures
from dimred_dask.commands.search.inner_scores import deciding_scores
from dimred_dask.commands.search.settings_maps import settings_maps
from dimred_dask.data.output import csv_bytes
from dimred_dask.report import method_names as plain
from dimred_dask.report import sample_figures, score_figures, tables, wording
from dimred_dask.report.canvas import Picture
from dimred_dask.report.evidence import Evidence, read_evidence
from dimred_dask.storage.paths import write_atomically

Pictures = dict[str, Picture]  # by the name of their files
Part = tuple[dict[str, Picture | None], dict[str, Any]]  # figures, and a template's other values


def write_report(source: UPath, target: UPath | None = None) -> Pictures:
    """Draw a result from its files, as report.html and figures/."""
    evidence, target = read_evidence(source), target or source
    summary, drawn, values = evidence.summary, dict[str, Picture | None](), dict[str, Any]()
    template = next((name for key, name in _MARKS.items() if key in summary), "evaluation")
    for part in _PARTS[template]:
        figures, texts = part(evidence)
        drawn, values = drawn | figures, values | texts
    pictures = {name: picture for name, picture in drawn.items() if picture is not None}
    for name, own in pictures.items():
        write_atomically(target / f"figures/{name}.svg", own.svg_file)
        write_atomically(target / f"figures/{name}.pdf", own.pdf)
        write_atomically(target / f"figures/{name}.csv", csv_bytes(own.numbers))
    values |= {"summary": summary, "views": evidence.views, "pictures": pictures}
    write_atomically(target / "report.html", _render(template, files=evidence.tables, **values))
    return pictures


def figure_files(pictures: Pictures) -> list[str]:
    """What `write_report` wrote of these."""
    return [f"figures/{name}.{kind}" for name in pictures for kind in ("svg", "pdf", "csv")]


def _predictions(evidence: Evidence) -> Part:
    """The parts that tell of any predictions whose truth is known."""
    summary, predictions = evidence.summary, evidence.tables["predictions"]
    known, clusters = predictions[predictions["label"] != ""], "kmeans" in summary["scoring"]
    if "in_training" in known:
        known = known[known["in_training"] == "False"]
    drawn = {
        "roc": score_figures.roc(summary, known),
        "classes": score_figures.sensitivities(summary),
        "batches": score_figures.by_part(summary, "batch", summary["by_batch"]),
        "confusion": (confusion := score_figures.confusion(known)),
    }
    assert confusion is not None
    return drawn, {
        "classes": wording.class_rows(summary),
        "pairs": tables.confused_pairs(confusion.numbers),
        "mistakes": tables.mistakes(known),
        "n_wrong": int((known["label"] != known["predicted"]).sum()),
        "n_predictions": len(known),
        "clusters": clusters,
        "winners": wording.fold_winners(summary) if "by_fold" in summary else "",
        "limits": {"rows": score_figures.MOST_ROWS, "curves": score_figures.MOST_CURVES},
    }


def _evaluation(evidence: Evidence) -> Part:
    model, verdict = evidence.summary["model"], wording.evaluation_sentences(evidence.summary)
    recipe = plain.recipe(model["method"], model["params"])
    return {}, {"alarms": evidence.summary.get("alarms", []), "verdict": verdict, "recipe": recipe}


def _search(evidence: Evidence) -> Part:
    summary, views, results = evidence.summary, evidence.views, evidence.tables["results"]
    grid, panel = deciding_scores(results), evidence.tables.get("panel")
    if plain.is_control(summary["best"]["method"]):
        panel = None
    repeats = summary["folds"]["repeats"] > 1
    folds = {
        f"repeat {f['repeat'] + 1}, " * repeats + f"fold {f.get('name', f['fold'] + 1)}": f["score"]
        for f in summary["by_fold"]
    }
    ranks = {
        name: np.array(own["pixels"]) for name, own in views.diagnostics.items() if "pixels" in own
    }
    drawn = {
        "methods": search_figures.method_intervals(summary),
        "folds": score_figures.by_part(summary, "fold", folds),
        "groups": score_figures.by_part(summary, "group", summary["by_group"]),
        "embedding": sample_figures.embedding(views),
        "panel": None if panel is None else sample_figures.panel_heat(views, tables.symbols(panel)),
        "pixels": sample_figures.pixel_maps(views, ranks),
        "features": search_figures.score_by_size(grid, summary, "n_features_to_select"),
        "dimensions": search_figures.score_by_size(grid, summary, "n_components"),
        "convergence": search_figures.convergence(views.diagnostics),
    }
    n_points = len(results[["method", "params"]].drop_duplicates())
    return drawn, {
        "alarms": wording.alarms(summary),
        "verdict": wording.verdict_sentences(summary),
        "setting": wording.settings_text(summary["best"]["params"]),
        "methods": wording.method_rows(summary),
        "glossary": tables.glossary(summary),
        "panel": [] if panel is None else tables.panel(panel, views),
        "rankings": tables.rankings(evidence.tables["features"], views),
        "ties": tables.ties(summary),
        "maps": settings_maps(grid, summary["best"]),
        "approximations": summary.get("approximations", {}),
        "subclasses": tables.subclasses(views.diagnostics),
        "failures": tables.messages(results, "failed"),
        "warnings": tables.messages(results, "ok"),
        "paragraph": wording.methods_paragraph(summary, n_points),
    }


def _stopped(evidence: Evidence) -> Part:
    summary, results = evidence.summary, evidence.tables["results"]
    return {}, {
        "alarms": ["This run was stopped, or is still going. It has no verdict and no model yet."],
        "verdict": ["Run the same command again: it goes on from the fits that were finished."],
        "progress": tables.progress(results, summary["planned"], summary["n_folds"]),
        "failures": tables.messages(results, "failed"),
    }


def _comparison(evidence: Evidence) -> Part:
    summary = evidence.summary
    drawn = {"ranks": comparison_figures.ranks(summary)} | {
        f"curve-{number}": comparison_figures.curve(summary, own["axis"], own["points"])
        for number, own in enumerate(summary["curves"], 1)
    }
    parts = comparison.in_parts(summary["columns"], 6)
    return drawn, {
        "alarms": [],
        "verdict": comparison.verdict_sentences(summary),
        "legend": comparison.legend(summary),
        "scores": [comparison.score_rows(summary, own) for own in parts],
        "times": [comparison.seconds_rows(summary, own) for own in parts],
        "pairs": comparison.pair_rows(summary),
    }


def _exploration(evidence: Evidence) -> Part:
    summary, views, markers = evidence.summary, evidence.views, evidence.tables["markers"]
    names = tables.feature_names(pd.Series(tables.symbols(markers), dtype=object), views)
    shown = dict(zip(markers["feature"], names, strict=True))
    in_heat = [shown.get(name, name) for name in (views.heat or {}).get("features", [])]
    drawn = {
        "embedding": sample_figures.embedding(views),
        "excess": sample_figures.cluster_evidence(summary),
        "markers": sample_figures.panel_heat(views, in_heat, "cluster"),
    }
    failed = {name: own["failure"] for name, own in summary["methods"].items() if own["failure"]}
    return drawn, {
        "alarms": exploration.alarms(summary),
        "verdict": exploration.verdict_sentences(summary),
        "clusters": exploration.cluster_rows(summary, markers, names),
        "associations": exploration.association_rows(summary),
        "methods": exploration.method_rows(summary),
        "failures": [{"method": name, "reason": reason} for name, reason in failed.items()],
        "rankings": tables.rankings(evidence.tables["features"], views, "halves"),
        "glossary": tables.glossary(summary),
    }


# A key that only one kind of summary has, and that kind's template.
_MARKS = {"planned": "stopped", "best": "report", "curves": "comparison", "tried": "exploration"}
_PARTS = {
    "exploration": (_exploration,),
    "comparison": (_comparison,),
    "report": (_predictions, _search),
    "evaluation": (_predictions, _evaluation),
    "stopped": (_stopped,),
}


def _render(template: str, **values: Any) -> str:
    """Every value is escaped, so users' names stay text; and no script but ours may run."""
    script = files(__package__).joinpath("report.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    loader = PackageLoader("dimred_dask.report", ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"count": "{:,}".format, "filled_columns": wording.filled_columns}
    page = templates.get_template(f"{template}.html.jinja")
    return page.render(values, script=Markup(script), script_digest=digest)
