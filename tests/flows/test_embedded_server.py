"""The command as a newcomer runs it: its own cluster, and Prefect's embedded server."""

import os
import subprocess
import sys

READ_BACK = """
import dimred_flows, prefect
with prefect.get_client(sync_client=True) as client:
    for run in client.read_flow_runs() + client.read_task_runs():
        print(run.state.name, run.name)
"""


def test_a_search_leaves_a_clean_console_and_a_whole_record(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    environment["PREFECT_HOME"] = str(tmp_path / "prefect")

    def python(*arguments):
        options = {"cwd": tmp_path, "env": environment, "timeout": 400}
        return subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, check=True, **options
        )

    done = python("-m", "dimred_flows.cli", "search", "sample:wine", "--methods", "lda")
    assert done.stderr == "reading the data...\ninner folds...\nouter folds...\n"
    assert "Use lda" in done.stdout
    recorded = python("-c", READ_BACK).stdout.splitlines()
    assert len(recorded) >= 7
    assert all(line.startswith("Completed ") for line in recorded)
    assert "Completed write the report" in recorded
