"""`dimred up`: a Prefect server, its worker, a Dask cluster and the reports, all on loopback."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import dask
import httpx
import psutil

from dimred_dask.blocks.access import DASHBOARD_PASSWORD
from dimred_dask.blocks.cluster import connect
from dimred_dask.errors import InputError
from dimred_dask.report.console import ERR, say
from dimred_dask.storage.secrets import PASSWORD, secrets_folder
from dimred_flows.cli.arguments import PREFECT_PORT
from dimred_flows.cli.runner import Options, cluster_from
from dimred_flows.cli.server import prefect_in_terminal
from dimred_tasks.links import REPORT_URL

_START_SECONDS = 180
_STOP_SECONDS = 20
_DASHBOARD_PORT = 8787


@dataclass(frozen=True)
class _Service:
    name: str
    process: subprocess.Popen
    log: Path

    def require_alive(self) -> None:
        if self.process.poll() is not None:
            raise ChildProcessError(f"The service {self.name!r} stopped. Its log is {self.log}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            self.require_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"The service {self.name!r} did not start. See {self.log}")
            time.sleep(0.3)


def up(options: Options) -> None:
    """Run the services until Ctrl-C, a request to end, or the death of one of them."""
    cluster = cluster_from(options)
    port = options["port"]
    _require_free(port)
    os.environ["PREFECT_API_URL"] = api = f"http://127.0.0.1:{port}/api"
    # Taken now: the children must inherit neither our silence nor the workers' one BLAS thread.
    environment = dict(os.environ)
    signal.signal(getattr(signal, "SIGHUP", signal.SIGTERM), signal.default_int_handler)
    say("Starting. The first time takes about half a minute.", console=ERR)
    with suppress(KeyboardInterrupt), prefect_in_terminal("See its log"), ExitStack() as stack:
        from dimred_flows import access

        password = access.password()
        is_ours = access.configured_password() is None
        environment |= _private_settings(password, port)
        stack.enter_context(dask.config.set({DASHBOARD_PASSWORD: password}))
        stack.enter_context(_signed_in(password))
        from dimred_flows import deployments

        listening = {"PREFECT_SERVER_API_HOST": "127.0.0.1", "PREFECT_SERVER_API_PORT": str(port)}
        server = _start(
            stack, "server", ["dimred_flows.cli.patient_server"], environment | listening
        )
        dashboard = _free_or_any(_DASHBOARD_PORT + port - PREFECT_PORT)
        client = stack.enter_context(connect(**dict(cluster), dashboard_port=dashboard))
        serving = ["dimred_flows.reports", "--port", str(report_port := _free_or_any(port + 1))]
        reports = _start(stack, "reports", serving, environment)
        server.wait_until(lambda: _answers(f"{api}/health"))
        addresses = {"PREFECT_API_URL": api, "DASK_SCHEDULER_ADDRESS": client.scheduler.address}
        addresses[REPORT_URL] = f"http://127.0.0.1:{report_port}"
        pool = ["prefect", "worker", "start", "--pool", deployments.POOL, "--type", "process"]
        worker = _start(stack, "worker", pool, environment | addresses)
        worker.wait_until(deployments.has_pool)
        deployments.end_dead_runs()
        deployments.register_on_demand()
        deployments.drop_old_limits()
        where = str(secrets_folder() / PASSWORD) if is_ours else "your Prefect settings"
        _show(api.removesuffix("/api"), client.dashboard_link, server.log.parent, addresses, where)
        while True:
            for service in (server, worker, reports):
                service.require_alive()
            time.sleep(1)
    say("Stopped.", console=ERR)


def _private_settings(password: str, port: int) -> dict[str, str]:
    from prefect.settings import get_current_settings

    from dimred_flows.access import own_origins

    origins = get_current_settings().server.api.cors_allowed_origins
    return {
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": own_origins(port) if origins == "*" else origins,
    }


def _signed_in(password: str) -> AbstractContextManager:
    from prefect.settings import PREFECT_API_AUTH_STRING, temporary_settings

    return temporary_settings({PREFECT_API_AUTH_STRING: password})


def _show(ui: str, dashboard: str, logs: Path, addresses: dict[str, str], secret: str) -> None:
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in addresses.items())
    say(f"Prefect UI:     {ui}\nDask dashboard: {dashboard}\nLogs:           {logs}")
    say(f"Password:       in {secret}, as user:password, for the UI, reports and dashboard")
    say(f"\nTo use them from another terminal:\n  export {exports}")
    served = map(urlsplit, (ui, addresses[REPORT_URL], dashboard))
    ports = " ".join(f"-L {url.port}:{url.hostname}:{url.port}" for url in served if url.port)
    say(f"\nFrom another computer:\n  ssh {ports} HOST\n\nCtrl-C stops them all.")


def _free_or_any(port: int) -> int:
    """This port, so that a tunnel's command stays the same; or if it is taken, another."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        listener = socket.create_server(("127.0.0.1", 0))
    with listener:
        return listener.getsockname()[1]


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Give another --port.") from error


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


def _start(stack: ExitStack, name: str, module: list[str], environment: dict[str, str]) -> _Service:
    """Run a module in a session of its own, so that we choose the order of stopping."""
    from prefect.settings import get_current_settings

    home = get_current_settings().home
    log = home / "logs" / f"{name}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *module],
            # The UI is unpacked into the installed package by default, which may be read-only.
            env={"PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui")} | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    stack.callback(_stop, process.pid)
    return _Service(name, process, log)


def _stop(pid: int) -> None:
    """End a process and its descendants, such as runs in progress; by force if they linger."""
    family: list[psutil.Process] = []
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        family = [parent, *parent.children(recursive=True)]
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                end(member)
        family = psutil.wait_procs(family, _STOP_SECONDS)[1]
