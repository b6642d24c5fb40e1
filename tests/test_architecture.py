"""The shape of the source, and that one file adds a metric, a flag or a command."""

import json
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import dimred_dask

SOURCE = Path(dimred_dask.__file__).parent

METRIC = """
from dimred_dask.metrics.metric import Metric, register

def errors(target, prediction):
    return float((~target.hits(prediction)).mean())

register(Metric("error_rate", "error rate", errors, bounds=(0, 1), greater_is_better=False))
"""
COMMAND = """
from pydantic import Field

from dimred_dask.commands.base import Command, Printout
from dimred_dask.report.digest import Paragraph
from dimred_dask.settings.job import Job

class Counting(Job):
    out: str = "."
    times_over: int = Field(default=1, description="Count them this often.")

def run(settings, step):
    from dimred_dask import read

    data = step("read the data", read, settings.data)
    return Printout([Paragraph(f"{settings.times_over * data.X.shape[0]} samples")])

COMMAND = Command("count", "count the samples", Counting, run)
"""
PROGRAM = """
import sys
import dimred_dask.commands, dimred_dask.metrics

dimred_dask.commands.__path__.append("commands")
dimred_dask.metrics.__path__.append("metrics")
dimred_dask.metrics.metrics.cache_clear()
exec(sys.argv[1])
"""


@pytest.fixture
def with_new_files(tmp_path, monkeypatch):
    """Run code in a process whose packages hold one more metric and one more command."""
    for folder, text in {"metrics": METRIC, "commands": COMMAND}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "toy.py").write_text(text)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))

    def run(code):
        command = [sys.executable, "-c", PROGRAM, code]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def command_line(text):
    return f"from dimred_flows.cli import main; sys.exit(main({text.split()!r}))"


@pytest.mark.slow
def test_one_file_adds_a_metric_with_its_help_interval_and_report(with_new_files, tmp_path):
    assert "error_rate" in with_new_files(command_line("search --help"))
    flags = "--methods random,lda --scoring error_rate --no-tracking"
    printed = with_new_files(command_line(f"search sample:wine {flags}"))
    assert re.search(r"Use lda.*Expect 0\.0\d\d error rate.*lower is better", printed, re.DOTALL)
    estimate = json.loads((tmp_path / "dimred-run/summary.json").read_text())["estimate"]
    assert 0 <= estimate["low"] <= estimate["score"] < estimate["high"] < 0.2


@pytest.mark.slow
def test_one_file_adds_a_command_and_one_field_a_flag_and_a_field_of_its_form(with_new_files):
    described = " ".join(with_new_files(command_line("count --help")).split())
    assert "--times-over N Count them this often. Default: 1." in described
    recorded = with_new_files(command_line("count sample:iris --times-over 2"))
    assert recorded.strip() == "300 samples"
    form = with_new_files(
        "from dimred_flows.runs import flow_of\n"
        "print(flow_of(dimred_dask.commands.commands()['count']).parameters.model_dump_json())"
    )
    assert "Count them this often." in form


def test_no_two_files_import_each_other():
    """Imports for types alone count too."""
    graph = grimp.build_graph("dimred_dask", "dimred_flows", "dimred_tasks", cache_dir=None)
    mutual = [
        (module, other)
        for module in graph.modules
        for other in graph.find_modules_directly_imported_by(module)
        if module < other and graph.direct_import_exists(importer=other, imported=module)
    ]
    assert mutual == []


def test_only_targets_and_the_methods_for_classes_know_the_code_of_an_unlabelled_row():
    tests_the_code = re.compile(r"\b(y|strata)(\[[^]]*\])?(\.min\(\))? (>=|<) 0")
    found = [
        file.relative_to(SOURCE).parts[0]
        for file in SOURCE.rglob("*.py")
        if tests_the_code.search(file.read_text(encoding="utf-8"))
    ]
    assert set(found) == {"targets", "methods"}
