"""A Prefect server for one command, which starts while the command loads and ends with it.

Prefect's own ephemeral server would start only at the first request, and have this process import
all of the server too. Both keep their runs in the same database.
"""

import atexit
import gc
import os
import socket
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

from dimred_dask.storage.secrets import new_password

_HOST = "127.0.0.1"
_SETTINGS_FILES = (".env", "prefect.toml", "pyproject.toml")


def server_is_configured() -> bool:
    """Whether Prefect has a server's address.

    Prefect takes a second to load, which is as long as a small job runs. So it is not asked where
    it has neither that variable nor any file of settings.
    """
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    files = [os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"), *_SETTINGS_FILES]
    may_be = "PREFECT_API_URL" in os.environ or any(map(os.path.isfile, files))
    if not (may_be or "prefect" in sys.modules):
        return False
    keep_prefect_quiet()
    from prefect.settings import get_current_settings

    return bool(get_current_settings().api.url)


def keep_prefect_quiet() -> None:
    """Call this before Prefect is imported, which is when it sets up its log."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_DEBUG_LEVEL", "CRITICAL")


class EmbeddedServer:
    def __init__(self) -> None:
        with socket.socket() as probe:
            probe.bind((_HOST, 0))
            self.port = probe.getsockname()[1]
        self.url = f"http://{_HOST}:{self.port}/api"
        self.password = new_password()  # Only this command has any business there.
        private = {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.url.removesuffix("/api"),
        }
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(self.port)],
            env=os.environ | private,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must leave it time to record the interruption.
        )
        atexit.register(self.stop)

    def answers(self) -> bool:
        """Wait until it listens, which it does only once it is ready; or until it will not."""
        patience = float(os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"])
        deadline = time.monotonic() + patience
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((_HOST, self.port)) == 0:
                    return True
            time.sleep(0.02)
        self.stop()
        return False

    def stop(self) -> None:
        self.process.kill()  # Its database has committed all that it has acknowledged.
        self.process.communicate()


@cache
def embedded_server() -> EmbeddedServer:
    """This process's server, started by the first call."""
    return EmbeddedServer()


def _serve(port: int) -> None:
    threading.Thread(target=_end_with_the_command, daemon=True).start()
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    uvicorn.run(app, host=_HOST, port=port, log_level="critical", lifespan="on")


def _end_with_the_command() -> None:
    """The pipe closes however the command ends, even by SIGKILL."""
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
