"""The command line: the library's commands, and the two that deal with services."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction

from dimred_dask import __version__
from dimred_dask.commands import commands
from dimred_dask.commands.base import Command
from dimred_dask.settings.cluster import Cluster
from dimred_dask.settings.model_use import Inbox
from dimred_flows.cli.flags import add_flags

PREFECT_PORT = 4200


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="dimred",
        description="Find the dimension reduction or feature selection that works on your data.",
        epilog="Try: dimred search sample:digits",
    )
    parser.add_argument("--version", action="version", version=f"dimred-dask {__version__}")
    subparsers = parser.add_subparsers(
        title="commands", metavar="COMMAND", dest="command", required=True
    )

    def subparser(name: str, summary: str) -> ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=summary, argument_default=SUPPRESS, allow_abbrev=False
        )

    for command in commands().values():
        _of_command(subparser(command.name, command.summary), command)
    _of_schedule(subparser("schedule", "run a study, or label new files, on a schedule"))
    _of_up(subparser("up", "run a Prefect server, a Prefect worker and a Dask cluster"))
    return parser


def _of_command(parser: ArgumentParser, command: Command) -> None:
    has_file = hasattr(command.settings, "from_toml")
    if has_file:
        parser.add_argument(
            "--study", metavar="FILE", help="A TOML file of settings, which flags override."
        )
    if command.forecast is not None:
        parser.add_argument(
            "--dry-run",
            action="store_true",
            help="Print the number of fits, time and memory; stop.",
        )
    add_flags(parser, command.settings, optional=["data"] if has_file else [])
    if command.is_job:
        add_flags(parser, Cluster)
        usually = "only if it is large or a server is configured" if command.is_quick else "yes"
        parser.add_argument(
            "--tracking",
            action=BooleanOptionalAction,
            help=f"Record the run in Prefect, which takes some seconds. Default: {usually}.",
        )


def _of_schedule(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="A study file; or with --inbox, a model's folder.")
    add("--cron", required=True, metavar="EXPRESSION", help='When to run: "0 2 * * *" is nightly.')
    add("--timezone", default="UTC", metavar="ZONE", help="Such as Europe/Paris. Default: UTC.")
    add("--name", help="The schedule's name; by default that of the study file or inbox.")
    add("--inbox", metavar="DIR", help="Label the files that arrive in this folder.")
    add("--out", metavar="DIR", help="By default the study's out or STUDY-runs; or INBOX/labelled.")
    add_flags(parser, Inbox, without=["data", "model", "out", "assays"])
    add_flags(parser, Cluster)


def _of_up(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--port", type=int, default=PREFECT_PORT, help="Of the Prefect UI. Default: %(default)s."
    )
    add_flags(parser, Cluster)
