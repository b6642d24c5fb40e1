"""The command as a newcomer runs it, with the embedded Prefect server."""

import os
import subprocess
import sys
import time

import psutil
import pytest

pytestmark = pytest.mark.slow

SEARCH = ["-m", "dimred_flows.cli", "search", "sample:wine", "--methods", "lda"]
READ_BACK = """
import dimred_flows, prefect
with prefect.get_client(sync_client=True) as client:
    for run in client.read_flow_runs() + client.read_task_runs():
        print(run.state.name, run.name)
"""
ASK_AS_A_STRANGER = """
import httpx, sys
if sys.argv[1] == "command":
    from dimred_flows.cli.embedded import embedded_server
    assert embedded_server().answers()
    url = embedded_server().url
else:
    from dimred_flows import search
    import prefect
    with prefect.get_client(sync_client=True) as client:
        client.read_flow_runs()
        url = str(client.api_url).rstrip("/")
with httpx.Client(trust_env=False, headers={"Origin": "http://elsewhere.example"}) as web:
    print(web.post(f"{url}/flow_runs/filter").status_code)
    print(web.get(f"{url}/health").headers.get("Access-Control-Allow-Origin"))
"""


@pytest.fixture
def options(tmp_path):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT_")}
    return {"cwd": tmp_path, "env": environment | {"PREFECT_HOME": str(tmp_path / "prefect")}}


def python(*arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=400, **options
    )


def test_a_search_leaves_a_clean_console_and_a_whole_record(options):
    options["env"] |= {"http_proxy": "http://127.0.0.1:9", "no_proxy": "", "NO_PROXY": ""}
    done = python(*SEARCH, **options)
    assert done.stderr == "inner folds...\nouter folds...\n"
    assert "Use lda" in done.stdout
    recorded = python("-c", READ_BACK, **options).stdout.splitlines()
    assert len(recorded) >= 7
    assert all(line.startswith("Completed ") for line in recorded)
    assert "Completed write the report" in recorded
    evaluate = ["evaluate", "dimred-run", "sample:wine", "--out", "e", "--tracking"]
    done = python(*SEARCH[:2], *evaluate, "--allow", "overlap", **options)
    assert "--allow overlap was given" in done.stdout
    assert len(python("-c", READ_BACK, **options).stdout.splitlines()) == len(recorded) + 2


@pytest.mark.parametrize("caller", ["command", "program"])
def test_a_temporary_server_answers_no_stranger_and_no_other_origin(caller, options):
    assert python("-c", ASK_AS_A_STRANGER, caller, **options).stdout.split() == ["401", "None"]


def test_a_study_past_prefects_usual_limit_is_recorded_or_refused_by_name(options):
    names = ", ".join(f'"{number:080}"' for number in range(8000))
    (options["cwd"] / "study.toml").write_text(f'data = "sample:iris"\ndrop_columns = [{names}]')
    command = [sys.executable, *SEARCH[:3], "--study", "study.toml"]
    for limit, message in ((None, "Unknown column"), ("524288", "takes no settings this large")):
        options["env"] |= {"PREFECT_SERVER_API_MAX_PARAMETER_SIZE": limit} if limit else {}
        assert message in subprocess.run(command, capture_output=True, text=True, **options).stderr


def test_a_server_that_does_not_start_leaves_the_job_unrecorded(options):
    options["env"]["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "0"
    done = python(*SEARCH, **options)
    assert "embedded server did not start, so this run is not recorded" in done.stderr
    assert "Traceback" not in done.stderr
    assert "Use lda" in done.stdout


def test_the_server_ends_with_a_killed_command(options):
    with psutil.Popen([sys.executable, *SEARCH], **options) as command:
        while not (servers := command.children()):
            time.sleep(0.05)
        command.kill()
    deadline = time.monotonic() + 30
    while servers[0].is_running() and servers[0].status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.1)
