"""The secrets that keep the host's other users out of our services. Each is made on first use."""

import base64
import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

HOME = "DIMRED_HOME"  # the variable that names their folder
PASSWORD = "password"


def secrets_folder() -> Path:
    return Path(os.environ.get(HOME) or os.path.expanduser("~/.dimred"))


def secret(name: str, make: Callable[[], str] = secrets.token_urlsafe) -> str:
    """Read it from a file of mode 600. With nowhere to write, it lasts as long as this process."""
    file = secrets_folder() / name
    try:
        if not file.exists():
            _create(file, make())
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
        return file.read_text().strip()
    except OSError:
        return _of_this_process(name, make)


def own_password() -> str:
    """As user:password, which is how Prefect and a browser take it."""
    return secret(PASSWORD, new_password)


def new_password() -> str:
    return f"dimred:{secrets.token_hex(16)}"


def is_authorised(header: str, password: str) -> bool:
    """Whether a request's Authorization header holds this user:password."""
    return secrets.compare_digest(header.encode(), b"Basic " + base64.b64encode(password.encode()))


def _create(file: Path, text: str) -> None:
    """If two processes make it at once, both go on with the first one's."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        draft.write(f"{text}\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)


@cache
def _of_this_process(name: str, make: Callable[[], str]) -> str:
    return make()
