"""What a job shows in the terminal when it ends."""

from typing import TYPE_CHECKING, Any

from dimred_dask.commands.apply.run import Applied
from dimred_dask.commands.compare import wording as comparison
from dimred_dask.commands.explore import wording as exploration
from dimred_dask.data.reading import read
from dimred_dask.model.model import Model
from dimred_dask.progress import duration
from dimred_dask.report import wording
from dimred_dask.storage.paths import locate
from dimred_flows.cli.console import ERR, OUT, say, say_table

if TYPE_CHECKING:
    from dimred_dask.commands.search.forecast import Forecast


def show_summary(summary: dict[str, Any], out: str) -> None:
    brief = ("method", "score", "95% interval", "folds chose")
    rows = wording.method_rows(summary)
    say_table([{name: row[name] for name in brief} for row in rows])
    if rows[1]["method"] != summary["best"]["method"]:
        say("These scores only judge. The choice below was made on inner folds, so it can differ.")
    if rough := summary["approximations"]:
        say(f"Approximate: {', '.join(rough)}. The report says how, and with what error.")
    _say_alarms(wording.alarms(summary))
    say("\n" + "\n".join(wording.verdict_sentences(summary)), style="bold")
    counts = ", ".join(f"{count:,} {kind}" for kind, count in summary["fits"].items())
    folder = locate(out)
    say(f"\nFits:   {counts}\nReport: {folder / 'report.html'}\nModel:  {folder / 'model'}")


def show_exploration(summary: dict[str, Any], out: str) -> None:
    say_table(exploration.method_rows(summary))
    _say_alarms(exploration.alarms(summary))
    say("\n" + "\n".join(exploration.verdict_sentences(summary)), style="bold")
    say(f"\nReport: {locate(out) / 'report.html'}\nModel:  {locate(out) / 'model'}")


def show_evaluation(summary: dict[str, Any], out: str) -> None:
    say_table(wording.class_rows(summary))
    _say_alarms(summary["alarms"])
    say("\n" + "\n".join(wording.evaluation_sentences(summary)), style="bold")
    say(f"\nReport: {locate(out) / 'report.html'}")


def show_comparison(summary: dict[str, Any], out: str) -> None:
    _say_in_parts(comparison.score_rows(summary, summary["columns"]))
    say(comparison.legend(summary))
    say("\n" + "\n".join(comparison.verdict_sentences(summary)), style="bold")
    folder = locate(out)
    say(f"\nReport: {folder / 'report.html'}\nTables: {folder / 'table.csv'}, and table.tex")


def show_forecast(forecast: "Forecast") -> None:
    rows = [
        {
            "method": name,
            "points": f"{count:,}",
            "alone on one core": duration(forecast.seconds[name]),
        }
        for name, count in forecast.n_points.items()
    ]
    say_table(rows)
    where = f"on {forecast.n_slots} worker thread(s)" if forecast.n_slots else "with no cluster"
    workers = f", and {forecast.worker_bytes / 2**30:.2f} GiB for each" * bool(forecast.n_slots)
    say(
        f"\n{forecast.n_fits:,} fits. Estimated time: about {duration(forecast.wall_seconds)} "
        f"{where}. Estimated memory: about {forecast.process_bytes / 2**30:.2f} GiB here{workers}."
    )


def show_model(model: Model, out: str) -> None:
    found = model.diagnostics
    say(f"Fitted {model.method}: {model.n_features:,} features to {len(model._extent.centre):,}.")
    _say_alarms(found.get("alarms", []))
    if "n_iter" in found:
        ending = "converged" if found["converged"] else "stopped at max_iter"
        say(f"The solver {ending} after {found['n_iter']} iterations.")
    if model._ranked is not None:
        say(f"Ranking: {locate(out) / 'features.csv'}")
    say(f"Model:   {out}")


def show_applied(applied: Applied) -> None:
    if applied.class_counts:
        say_table([{"predicted": c, "samples": f"{n:,}"} for c, n in applied.class_counts.items()])
    _say_alarms(applied.alarms)
    if applied.scores:
        say("\n".join(wording.evaluation_sentences(applied.scores)), style="bold")
    say(f"Wrote {applied.n_samples:,} samples to {applied.out}")


def show_store(out: str) -> None:
    data = read(out)
    for note in data.notes:
        say(f"note: {note}", style="yellow", console=ERR)
    say("Wrote {:,} samples by {:,} features to {}".format(*data.X.shape, out))


def show_replication(summary: dict[str, Any], out: str) -> None:
    from dimred_dask.commands.replicate import wording as replication

    for table in summary["tables"]:
        say(f"\n{table['title']}. {replication.legend(table)}", style="bold")
        _say_in_parts(replication.score_rows(table))
        for row in replication.claim_rows(table):
            claim, *verdicts = row.items()
            say(f"{claim[1]}. " + "; ".join(map(": ".join, verdicts)))
    for probe in summary["probes"]:
        say(f"\n{probe['title']}", style="bold")
        say_table(replication.probe_rows(probe))
    say(f"\n{replication.EXPLANATION}" if summary["tables"] else "\nNo table could be filled.")
    folder = locate(out)
    say(f"\nFits:   {summary['fits_computed']:,} computed")
    say(f"Report: {folder / 'report.html'}\nTable:  {folder / 'results.csv'}")


def _say_alarms(alarms: list[str]) -> None:
    for alarm in alarms:
        say(f"\n{alarm}", style="bold red")


def _say_in_parts(rows: list[dict[str, str]]) -> None:
    """Print as many columns at a time as the terminal holds, each part with the first column."""
    first, *others = rows[0]
    widths = [max(len(name), *(len(row[name]) for row in rows)) + 3 for name in rows[0]]
    count = max(1, (OUT.width + 3 - widths[0]) // max(widths[1:]))
    for start in range(0, len(others), count):
        names = [first, *others[start : start + count]]
        say_table([{name: row[name] for name in names} for row in rows])
        say("")
