"""A description of the analysis, for the methods section of the user's paper."""

from collections.abc import Iterator

from dimred_dask.commands.search.verdict import corruption_text, saved_model_text
from dimred_dask.data.images.networks import Network
from dimred_dask.methods.catalogue import METHODS
from dimred_dask.report.wording import Summary, outcome_text, scale_of, settings_text, unit_text

_CALIBRATED = {
    "classes": "Probabilities were calibrated on",
    "continuous": "Conformal 95% prediction intervals were taken from",
    "survival": "Risk groups were split at the median, and a baseline hazard was estimated, from",
}


def methods_paragraph(summary: Summary, n_points: int) -> str:
    best = summary["best"]
    scale = scale_of(summary)
    settings = "one setting" if n_points == 1 else f"{n_points:,} settings"
    last = "the training samples" if summary["design"]["kind"] == "test_where" else "all samples"
    sentences = [
        f"We tried {settings} of {', '.join(summary['methods'])} on {summary['n_samples']:,} "
        f"samples with {summary['n_features']:,} features and {outcome_text(summary)}, "
        f"using dimred-dask {summary['versions']['dimred-dask']}.",
        *_subset(summary),
        _design(summary),
        "To prevent leakage, preprocessing, reduction and predictor were fitted on training "
        "samples only.",
        *_tuning(summary, n_points),
        *_particulars(summary),
        f"The whole procedure reached {scale.text(summary['estimate']['score'])} {scale.title} "
        f"(95% confidence interval {scale.span(summary['estimate'])}: "
        f"{summary['design']['interval']}).",
        f"Run on {last}, it chose {saved_model_text(summary)} "
        f"({settings_text(best['params']) or 'default settings'}; preprocessing: "
        f"{', '.join(best['preprocess']) or 'none'}).",
    ]
    return " ".join(sentences)


def _tuning(summary: Summary, n_points: int) -> Iterator[str]:
    if n_points > 1 and summary["folds"]["inner"]:
        chosen = "The method and its" if len(summary["methods"]) > 1 else "The method's"
        yield (
            f"{chosen} hyperparameters were tuned in the inner loop, and performance was estimated "
            "in the outer."
        )


def _design(summary: Summary) -> str:
    folds = summary["folds"]
    design = summary["design"]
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
    if folds["repeats"] > 1:
        outer += f", repeated {folds['repeats']} times"
    inner = {0: "no inner split", 1: "one inner split"}.get(
        folds["inner"], f"{folds['inner']} stratified inner folds"
    )
    if summary["verification"]:
        outer = outer.replace(" stratified", "")
        inner = inner.replace(" stratified", "")
        inner += f", each testing {unit_text(summary)} that its training samples lacked"
    elif summary["n_groups"]:
        column = f" ({design['group_column']})" if design["group_column"] else ""
        inner += f", keeping each of {summary['n_groups']:,} groups{column} whole"
    is_cross_validation = design["kind"] in ("folds", "fold_column")
    kind = "nested cross-validation" if is_cross_validation else "a nested hold-out design"
    if not is_cross_validation and folds["inner"] > 1:
        inner = f"cross-validation in {inner}"
    return f"We used {kind}, with {outer}, and {inner}."


def _particulars(summary: Summary) -> Iterator[str]:
    design = summary["design"]
    if design["incumbent"] is not None and len(summary["methods"]) > 1:
        yield f"Another method replaced the default, {design['incumbent']}, only on clear evidence."
    if design["prefer"] == "smallest":
        yield "Of the settings within one standard error of the best, we took the smallest."
    if design["strategy"] == "racing":
        yield "Within each outer fold, racing stopped the tuning of methods that could not win."
    if design["strategy"] == "halving":
        yield "Weak settings were dropped early, by successive halving within each outer fold."
    if summary["approximations"]:
        yield f"The fits of {', '.join(summary['approximations'])} were approximate."
    if design["covariates"]:
        how = "" if summary["classes"] else ", unpenalised"
        yield f"Every model was also given {', '.join(design['covariates'])}{how}."
    yield from _of_the_signature(summary)
    if summary["verification"]:
        yield "All pairs of a fold's test samples were compared by cosine, about the training mean."
    if summary["by_assay"]:
        yield f"The matrices {', '.join(summary['by_assay'])} were joined by sample."
    if summary["outcome"] == "survival":
        yield "Features were regressed against the deviance residuals of a Cox model without them."
    if not summary["classes"] and any(map(_needs_bins, summary["methods"])):
        yield "Discriminant methods were given tertiles of the outcome, made inside each fold."
    if summary["corruption"]:
        yield f"All methods met the same data, with {corruption_text(summary['corruption'])}."
    if summary["network"]:
        network = Network(**summary["network"])
        yield f"The features were the {network.pooling} of the pretrained network {network}."
    if summary["alarms"]:
        yield f"We overruled these checks of the design: {', '.join(summary['allow'])}."
    if design["calibrated"]:
        yield f"{_CALIBRATED[summary['outcome']]} the out-of-fold predictions of the inner loop."


def _of_the_signature(summary: Summary) -> Iterator[str]:
    if summary["n_unlabelled"]:
        yield f"{summary['n_unlabelled']:,} of the samples had no label, and were not scored."
    if summary["score_by"] == "group":
        yield f"Predictions were averaged, and scored, by {summary['design']['group_column']}."
    if panel := summary["panel"]:
        among = f", among them {', '.join(panel['include'])}," if panel["include"] else ""
        yield (
            f"A panel of {panel['size']} features{among} was chosen in each fold, and "
            "normalised by itself."
        )
    for name, value in (summary["goal"] or {}).items():
        yield (
            f"The threshold was set for a {name} of {100 * value:g}% on the inner folds, and "
            "judged on the outer."
        )
    if stable := summary["stable"]:
        yield (
            "Features were listed by stability selection of the elastic net against decoys, at an "
            f"estimated false discovery rate of {100 * stable['fdr']:g}%."
        )
    if test := summary["permutation"]:
        yield (
            f"The whole search was repeated on {len(test['scores']):,} permutations of the "
            f"labels (p = {test['p_value']:.3g})."
        )


def _needs_bins(name: str) -> bool:
    methods = (METHODS[part] for part in name.split("+") if part in METHODS)
    return any(method._supervised and not method._takes_numbers for method in methods)


def _subset(summary: Summary) -> Iterator[str]:
    subset = summary["subset"]
    if "where" in subset:
        yield f"We took only the samples with {' and '.join(subset['where'])}."
    if "classes" in subset:
        classes = [
            name if members == [name] else f"{name} ({', '.join(members)})"
            for name, members in subset["classes"].items()
        ]
        yield f"We compared the classes {' and '.join(classes)}."
