"""The Prefect half of deploy/compose.yaml: its own commands and settings, run on loopback."""

import glob
import os
import shutil
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from dimred_tasks.links import REPORT_URL
from tests.needs import missing
from tests.operations.harness import (
    AUTH,
    DEPLOY,
    PATIENCE,
    compose_services,
    free_port,
    until,
)

FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


@contextmanager
def postgres(processes):
    """Yield the URL of a new database."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    programs = Path(found or missing("PostgreSQL is not installed.")).resolve().parent
    # PostgreSQL refuses to run as root, and pytest's folders are closed to any other user.
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        data, port = ("-D", f"{folder}/data"), free_port()
        processes.run(programs / "initdb", *data, "-Uprefect", "-N", "-EUTF8", **options)
        server = processes.start(
            programs / "postgres", *data, "-h127.0.0.1", f"-p{port}", "-k", folder, "-F", **options
        )
        try:
            until(lambda: "ready to accept" in server.log.read_text(), "PostgreSQL")
            yield f"postgresql+asyncpg://prefect@127.0.0.1:{port}/postgres"
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait(PATIENCE)


class Installation:
    def __init__(self, processes, database, scheduler):
        self.processes, self.server = processes, None
        self.services, port = compose_services(processes.folder), free_port()
        self.ui = f"http://127.0.0.1:{port}"
        self.api = httpx.Client(
            base_url=f"{self.ui}/api",
            auth=tuple(AUTH.split(":")),
            timeout=PATIENCE,
            trust_env=False,
            headers={"Connection": "close"},
        )
        self.as_client = {"PREFECT_API_URL": f"{self.ui}/api", "PREFECT_API_AUTH_STRING": AUTH}
        self._as_server = {
            "PREFECT_SERVER_API_HOST": "127.0.0.1",
            "PREFECT_SERVER_API_PORT": str(port),
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(processes.folder / "ui"),
        }
        self.repair()
        self.ports = port, free_port()
        self.reports = f"http://127.0.0.1:{self.ports[1]}"
        self._start("reports", self.as_client, "--host=127.0.0.1", f"--port={self.ports[1]}")
        self._start("prefect-worker", self.as_client | scheduler | {REPORT_URL: self.reports})
        until(lambda: self.api.get("/work_pools/dimred").is_success, "the pool", every=0.5)
        registering = self._start("deployments", self.as_client, cwd=DEPLOY)
        assert registering.wait(PATIENCE) == 0, registering.log.read_text()

    def repair(self):
        if self.server is None or self.server.poll() is not None:
            self.server = self._start("prefect-server", self._as_server)
            until(self._answers, "the Prefect server", every=0.5)
            check = self.services["prefect-server"]["healthcheck"]["test"][1:]
            self.processes.run(*check, env=self._as_server)
        return self

    def post(self, path, **body):
        response = self.api.post(path, json=body).raise_for_status()
        return response.json() if response.content else None

    def deployment(self, name):
        return self.api.get(f"/deployments/name/{name}").raise_for_status().json()

    def submit(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)

    def ended(self, run):
        def final():
            now = self.api.get(f"/flow_runs/{run['id']}").json()
            return now["state_type"] in FINAL and now

        return until(final, "the end of the run", every=0.5)

    def logs(self, run):
        found = self.post("/logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
        return "\n".join(log["message"] for log in found)

    def attempts(self, run):
        """How often each step of a run was tried, once the server has heard of their end."""

        def recorded():
            steps = self.post("/task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
            return all(step["state_type"] in FINAL for step in steps) and steps

        return {step["name"]: step["run_count"] for step in until(recorded, "steps", every=0.5)}

    def _start(self, name, settings, *flags, **options):
        service = self.services[name]
        # Dask's TLS has a test of its own, across network namespaces.
        plain = {k: v for k, v in service["environment"].items() if not k.startswith("DASK_")}
        hurried = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_WORKER_PREFETCH_SECONDS": "59"}
        return self.processes.start(
            *service["command"], *flags, env=plain | hurried | settings, **options
        )

    def _answers(self):
        assert self.server.poll() is None, self.server.log.read_text()
        try:
            return self.api.get("/health").is_success
        except httpx.TransportError:
            return False
