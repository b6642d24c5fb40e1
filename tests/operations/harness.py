"""Real processes for the tests of this folder, each with a time limit and none left behind."""

import json
import os
import resource
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml
from distributed import Client

from dimred_dask.engine.memory import PROCESS_BYTES
from dimred_dask.storage.secrets import own_password
from tests.needs import program

DEPLOY = Path(__file__).resolve().parents[2] / "deploy"
PATIENCE = 180
AUTH = "tester:not-a-secret"

# Without the last, dozens of processes would each compile the same modules.
_NOT_INHERITED = ("PREFECT_", "DASK_", "AWS_", "PYTHONDONTWRITEBYTECODE")


def until(condition, what, every=0.05):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(every)
    return found


def printed_until(process, text):
    until(lambda: text in process.log.read_text() or process.poll() is not None, text)
    assert process.poll() is None, process.log.read_text()
    return process.log.read_text()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listening(process):
    """The hosts on which a process and its descendants listen."""
    family = [process, *process.children(recursive=True)]
    sockets = [s for member in family for s in member.net_connections()]
    return {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN}


def own_login():
    """The user and password that dimred has made for the processes of these tests."""
    return tuple(own_password().split(":"))


def summary_of(run):
    return json.loads((run / "summary.json").read_text())


def verdict_of(summary):
    """All of a summary that must not depend on where, or in how many goes, the run was made."""
    return {key: value for key, value in summary.items() if key != "fits"}


class Processes:
    """Starts programs of this installation, with none of the user's settings, keys or proxies."""

    def __init__(self, folder):
        self.folder, self._started = folder, []
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_NOT_INHERITED) and "proxy" not in name.lower()
        } | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PREFECT_HOME": str(folder / "prefect"),
            "DASK_TEMPORARY_DIRECTORY": str(folder),
            "DO_NOT_TRACK": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "COLUMNS": "500",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._started):
            kill(process)

    def start(self, *command, env=None, **options):
        log = self.folder / f"{len(self._started)}-{Path(command[0]).name}.log"
        with log.open("wb") as output:
            defaults = {"stdout": output, "stderr": subprocess.STDOUT, "cwd": self.folder}
            process = psutil.Popen(
                [str(part) for part in command],
                env=self.environment | (env or {}),
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                text=True,
                **defaults | options,
            )
        process.log = log
        self._started.append(process)
        return process

    def run(self, *command, status=0, **options):
        """Run to the end, check the status, and return what was printed."""
        return finish(self.start(*command, **options), status)


def finish(process, status=0):
    printed = process.communicate(timeout=PATIENCE)[0] or process.log.read_text()
    assert process.returncode == status, printed
    return printed


def kill(process):
    """kill -9 a process that we started, and its descendants."""
    if process.poll() is None:
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
    process.wait(PATIENCE)


def limit_file_size(processes, size):
    for process in processes:
        if process.poll() is None:
            process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def failure(printed):
    """The one message with which a command ended."""
    assert "Traceback" not in printed, printed
    (message,) = [line for line in printed.splitlines() if line.startswith(("failed:", "error:"))]
    return message


class DaskCluster:
    """`dask scheduler` and `dask worker` on loopback, which tests may break and then `repair`."""

    def __init__(self, processes):
        self.processes, self.scheduler, self.workers = processes, None, []

    def repair(self, n_workers=2):
        if self.scheduler is None or self.scheduler.poll() is not None:
            self._keep(0)
            self.address = f"tcp://127.0.0.1:{(port := free_port())}"
            self.scheduler = self.processes.start(
                *("dask", "scheduler", "--host", "127.0.0.1", "--port", port, "--no-dashboard"),
                *("--dashboard-address", "127.0.0.1:0"),
            )
        self._keep(n_workers)
        while len(self.workers) < n_workers:
            self.add_worker()
        self.wait_for_workers()
        return self

    def add_worker(self, *flags, env=None, **options):
        # The limit only makes the library stream modest data: nothing enforces it.
        lenient = {
            f"DASK_DISTRIBUTED__WORKER__MEMORY__{share}": "False"
            for share in ("TARGET", "SPILL", "PAUSE", "TERMINATE")
        }
        worker = self.processes.start(
            *("dask", "worker", self.address, "--host", "127.0.0.1", "--nthreads", 1, "--no-nanny"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *("--memory-limit", PROCESS_BYTES + 8_000_000),
            *flags,
            env=lenient | (env or {}),
            **options,
        )
        self.workers.append(worker)
        return worker

    def wait_for_workers(self):
        with self.client() as client:
            until(lambda: len(client.nthreads()) == len(self.workers), "the Dask workers")

    def client(self):
        return Client(self.address, timeout=PATIENCE, set_as_default=False)

    def _keep(self, count):
        alive = [worker for worker in self.workers if worker.poll() is None]
        for worker in alive[count:]:
            kill(worker)
        self.workers = alive[:count]


def compose_secrets(folder):
    return {
        "DIMRED_STORAGE": str(folder),
        "DIMRED_CERTIFICATES": str(folder / "certificates"),
        "DIMRED_AUTH_STRING": AUTH,
        "DIMRED_POSTGRES_PASSWORD": "notasecret",
    }


def compose_config(variables):
    command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", "config"]
    environment = {"PATH": os.environ["PATH"]} | variables
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=PATIENCE
    )


def compose_services(folder):
    """The services as Compose reads them, with /certificates standing for the folder it mounts."""
    variables = compose_secrets(folder)
    read = compose_config(variables)
    assert read.returncode == 0, read.stderr
    services = yaml.safe_load(read.stdout)["services"]
    for service in services.values():
        for name, value in service["environment"].items():
            if value.startswith("/certificates"):
                service["environment"][name] = str(folder) + value
    return services
