"""The commands and their flags. A flag that is not given is absent, and so overrides nothing."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

from dimred_dask import __version__
from dimred_dask.refusals import CHECKS
from dimred_dask.settings.reading import ReadOptions

PREFECT_PORT = 4200

_DATA = "a table, matrix file, folder, store or URL; or sample:digits, sample:iris and so on"
_MODEL = "a model's folder, or the run folder that holds it"


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="dimred",
        description="Find the dimension reduction or feature selection that works on your data.",
        epilog="Try: dimred search sample:digits",
    )
    parser.add_argument("--version", action="version", version=f"dimred-dask {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str, module: str = "jobs") -> ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, argument_default=SUPPRESS, allow_abbrev=False
        )
        sub.set_defaults(handler=f"dimred_flows.cli.{module}:{name}")
        return sub

    _search(command("search", "compare methods and settings; write a report and a model"))
    _explore(command("explore", "without labels: find clusters, and compare selectors"))
    _fit(command("fit", "fit one method on all samples, and save the model"))
    _apply(command("apply", "label and reduce new samples with a saved model"))
    _evaluate(command("evaluate", "score a saved model on a labelled cohort; write a report"))
    command("report", "draw a report again, also that of a stopped run", "lookups").add_argument(
        "run", metavar="RUN", help="a folder that search, evaluate, explore or compare wrote"
    )
    _compare(command("compare", "table several runs: methods by data set, with tests", "lookups"))
    _ingest(command("ingest", "convert an input to a Zarr dataset store"))
    _info(command("info", "show what is read from an input, and how", "lookups"))
    command("methods", "list the methods with their parameters and grids", "lookups").add_argument(
        "names", nargs="*", default=[], metavar="NAME", help="show just these"
    )
    _replicate(command("replicate", "run a paper's experiments; write a report and tables"))
    _schedule(command("schedule", "run a study, or label new files, on a schedule", "scheduling"))
    _up(command("up", "run a Prefect server, a Prefect worker and a Dask cluster", "services"))
    return parser


def _search(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", metavar="DATA", help=_DATA)
    add("--study", metavar="FILE", help="a TOML file of settings, which flags override")
    add("--methods", metavar="A,B", help="methods, or chains such as fisher+lda (default: 12)")
    add("--grid", metavar="{quick,paper}", help="the grids to search (default: quick)")
    add("--out", metavar="DIR", help="the run folder (default: dimred-run)")
    add("--dry-run", action="store_true", help="print the number of fits, time and memory; stop")
    add(
        "--scoring",
        help="balanced_accuracy (default), accuracy, roc_auc, kmeans_accuracy, kmeans_nmi",
    )
    add(
        "--classifiers",
        metavar="A,B",
        help="such as linear,prototypes (the default); or FILE.py:CLASS",
    )
    add(
        "--prefer",
        metavar="{best,smallest}",
        help="smallest: the fewest features as good as the best",
    )
    add("--strategy", metavar="{full,halving}", help="halving drops weak settings early")
    add("--time-budget", metavar="10m", help="try as much of the grid as ends in about this time")
    _training(parser)
    add = parser.add_argument_group("validation").add_argument
    add("--outer", metavar="N", help="outer folds, which judge (default: 5)")
    add("--inner", metavar="N", help="inner folds, which choose (default: 3; 1 is a single split)")
    add("--repeats", metavar="N", help="reshuffles of the outer folds (default: 1)")
    add("--seed", metavar="N", help="seeds the folds (default: 0)")
    add("--holdout", metavar="SHARE", help="judge on this share alone (large data: 0.2)")
    add("--test-where", metavar="COLUMN=VALUE", help="the only test set, which no model sees")
    add("--train-per-class", metavar="K", help="K of each class train and the rest test")
    add("--permutations", metavar="N", help="repeat the search on shuffled labels, for a p-value")
    add("--corrupt", metavar="KIND:SHARE:AMOUNT", help="noise:SHARE:SD, or occlusion:SHARE:AREA")
    add("--corrupt-in", metavar="{test,all}", help="which samples it spoils (default: test)")
    add("--drop-small-classes", action="store_true", help="leave out classes of under 3 samples")
    _input_and_cluster(parser)


def _explore(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--out", required=True, metavar="DIR", help="the folder for the report, tables and model")
    add("--methods", metavar="A,B", help="unsupervised methods (default: 8), beside two controls")
    add("--n-features", metavar="N", help="how many features a selector keeps (default: 50)")
    add("--min-clusters", metavar="N", help="take no fewer, if the data supports so many")
    add("--max-clusters", metavar="N", help="the most clusters that are tried (default: 20)")
    add("--max-samples", metavar="N", help="learn from a sample of so many (default: 2000)")
    add("--seed", metavar="N", help="seeds that sample, and the halves (default: 0)")
    add("--preprocess", metavar="A,B", help="steps, as in search (default: auto)")
    add("--batch-column", metavar="COLUMN", help="for correct_batches")
    _input_and_cluster(parser)


def _fit(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--method", required=True, metavar="NAME", help="a method, or a chain such as fisher+lda")
    add("--set", action="append", metavar="KEY=VALUE", help="a parameter; may be repeated")
    add("--out", required=True, metavar="MODEL", help="the model's folder")
    add("--classifier", help="one that `methods` lists (default: the best of a search's)")
    _training(parser)
    _input_and_cluster(parser)


def _apply(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    add("--out", required=True, metavar="FILE", help="a .csv, .parquet, .zarr or .h5ad path")
    add("--overwrite", action="store_true", help="replace that file if it exists")
    _model_use(parser)
    _input_and_cluster(parser)


def _evaluate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add("data", metavar="DATA", help=_DATA)
    add("--out", required=True, metavar="DIR", help="the folder for the report and its tables")
    add("--scoring", help="balanced_accuracy (default), accuracy or roc_auc")
    _model_use(parser)
    _input_and_cluster(parser)


def _compare(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN", help="folders that search wrote")
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the tables")


def _ingest(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--out", required=True, metavar="STORE", help="the store's folder")
    _input_and_cluster(parser)


def _info(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA)
    parser.add_argument("--json", action="store_true", help="print JSON")
    _input(parser)


def _replicate(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("paper", metavar="PAPER", help="rssdaie, dagda, sflfda, ispca or lowrank")
    add("--data-dir", required=True, metavar="DIR", help="the data files; a missing one is skipped")
    add("--out", required=True, metavar="DIR", help="the folder for the report and the tables")
    add("--full", action="store_true", help="run the whole grids (default: a few minutes' worth)")
    _cluster_and_tracking(parser)


def _schedule(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a study file; or with --inbox, a model's folder")
    add("--cron", required=True, metavar="EXPRESSION", help='when to run: "0 2 * * *" is nightly')
    add("--timezone", default="UTC", metavar="ZONE", help="such as Europe/Paris (default: UTC)")
    add("--name", help="the schedule's name (default: that of the study file or inbox)")
    add("--inbox", metavar="DIR", help="label the files that arrive in this folder")
    add("--out", metavar="DIR", help="default: the study's out or STUDY-runs; or INBOX/labelled")
    add("--settle-seconds", metavar="N", help="how long a new file must lie still (default: 60)")
    _model_use(parser)
    _input(parser)
    _cluster(parser, "the Prefect worker's DASK_SCHEDULER_ADDRESS")


def _up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=PREFECT_PORT, help="of the Prefect UI (default: %(default)s)"
    )
    _cluster(parser, "DASK_SCHEDULER_ADDRESS")


def _training(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preprocess",
        metavar="A,B",
        help="auto, none, or steps of impute, thin:N, drop_rare, log1p, log_cpm, asinh, "
        "correct_batches, top_variance:N, top_fisher:N, standardize and unit_rows (default: auto)",
    )
    parser.add_argument(
        "--max-gallery", metavar="N", help="the most rows a classifier learns from (default: 20000)"
    )
    add = parser.add_argument
    add("--batch-column", metavar="COLUMN", help="for scores by batch, and for correct_batches")
    add("--covariates", metavar="A,B", help="columns, such as age,sex, that classifiers get too")
    add("--exact", action="store_true", help="refuse rather than approximate")
    _prevalence_and_allow(add)


def _model_use(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("using the model").add_argument
    add("--rescale", metavar="cohort", help="give each feature the training mean and spread")
    add("--missing", metavar="{mean,zero}", help="what stands in for absent features")
    add("--reject", metavar="SHARE", help="label strangers unknown, at this cost in known samples")
    add("--batch-column", metavar="COLUMN", help="default: the one used in training")
    add("--trust", action="store_true", help="run the code of a model with a user's own estimator")
    _prevalence_and_allow(add)


def _prevalence_and_allow(add: Callable[..., Any]) -> None:
    add(
        "--prevalence",
        metavar="P",
        help="or CLASS=P,...: the class shares for which probabilities hold (default: training's)",
    )
    add(
        "--allow",
        action="extend",
        type=_between_commas,
        metavar="CHECK,...",
        help=f"go on past a refusal: {', '.join(CHECKS)}",
    )


def _input(parser: ArgumentParser) -> None:
    """One flag for each of `read`'s keywords."""
    add = parser.add_argument_group("reading the input").add_argument
    for name, field in ReadOptions.model_fields.items():
        flag, text = name.replace("_", "-"), field.description or ""
        if field.annotation is bool:
            add(
                f"--no-{flag}",
                dest=name,
                action="store_false",
                help="The table has no row of names.",
            )
        elif get_origin(field.annotation) is list:
            add(f"--{flag}", action="extend", type=_between_commas, metavar="A,B", help=text)
        elif choices := _choices(field.annotation):
            add(f"--{flag}", type=str.lower, choices=choices, help=text)
        else:
            add(
                f"--{flag}",
                metavar=name.rpartition("_")[2].upper().replace("EMBED", "MODEL"),
                help=text,
            )


def _input_and_cluster(parser: ArgumentParser) -> None:
    _input(parser)
    _cluster_and_tracking(parser)


def _cluster_and_tracking(parser: ArgumentParser) -> None:
    _cluster(parser, "DASK_SCHEDULER_ADDRESS")
    parser.add_argument(
        "--tracking",
        action=BooleanOptionalAction,
        help="record the run in Prefect, which takes some seconds (default: yes, but for a small "
        "apply or evaluate only if a server is configured)",
    )


def _cluster(parser: ArgumentParser, variable: str) -> None:
    add = parser.add_argument_group("where to run").add_argument
    default = f"{variable}, or else a local cluster if the job needs one"
    add("--scheduler", metavar="ADDRESS", help=f"a Dask scheduler (default: {default})")
    add("--workers", metavar="N", help="local worker processes (default: one a core)")
    add("--memory-limit", metavar="SIZE", help="the memory of each local worker, such as 2GiB")


def _between_commas(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _choices(annotation: Any) -> list[str]:
    literals = [t for t in (annotation, *get_args(annotation)) if get_origin(t) is Literal]
    return [choice for literal in literals for choice in get_args(literal)]
