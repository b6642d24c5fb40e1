"""A description of the analysis, for the methods section of the user's paper."""

from collections.abc import Iterator

from dimred_dask.commands.search.verdict import corruption_text, saved_model_text
from dimred_dask.data.images.networks import Network
from dimred_dask.report.wording import Summary, scale_of, settings_text


def methods_paragraph(summary: Summary, n_points: int) -> str:
    best = summary["best"]
    scale = scale_of(summary)
    settings = "one setting" if n_points == 1 else f"{n_points:,} settings"
    last = "the training samples" if summary["design"]["kind"] == "test_where" else "all samples"
    sentences = [
        f"We tried {settings} of {', '.join(summary['methods'])} on {summary['n_samples']:,} "
        f"samples with {summary['n_features']:,} features and {len(summary['classes'])} classes, "
        f"using dimred-dask {summary['versions']['dimred-dask']}.",
        _design(summary),
        "To prevent leakage, preprocessing, reduction and classifier were fitted on training "
        "samples only. The method and its hyperparameters were tuned in the inner loop, and "
        "performance was estimated in the outer.",
        *_particulars(summary),
        f"The whole procedure reached {scale.text(summary['estimate']['score'])} {scale.title} "
        f"(95% confidence interval {scale.span(summary['estimate'])}: "
        f"{summary['design']['interval']}).",
        f"Run on {last}, it chose {saved_model_text(summary)} "
        f"({settings_text(best['params']) or 'default settings'}; preprocessing: "
        f"{', '.join(best['preprocess']) or 'none'}).",
    ]
    return " ".join(sentences)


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
    if summary["n_groups"]:
        inner += f", keeping each of {summary['n_groups']:,} groups whole"
    is_cross_validation = design["kind"] in ("folds", "fold_column")
    kind = "nested cross-validation" if is_cross_validation else "a nested hold-out design"
    if not is_cross_validation and folds["inner"] > 1:
        inner = f"cross-validation in {inner}"
    return f"We used {kind}, with {outer}, and {inner}."


def _particulars(summary: Summary) -> Iterator[str]:
    design = summary["design"]
    if design["incumbent"] is not None:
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
        yield f"Every classifier was also given {', '.join(design['covariates'])}."
    if summary["corruption"]:
        yield f"All methods met the same data, with {corruption_text(summary['corruption'])}."
    if summary["network"]:
        yield f"The features were those of the pretrained network {Network(**summary['network'])}."
    if summary["alarms"]:
        yield f"We overruled these checks of the design: {', '.join(summary['allow'])}."
    if design["calibrated"]:
        yield "Probabilities were calibrated on the out-of-fold predictions of the inner loop."
