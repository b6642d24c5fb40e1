"""One password for the Prefect UI, its API, the reports and the dashboard."""

from urllib.parse import urlsplit

from prefect.settings import get_current_settings
from pydantic import SecretStr

from dimred_dask.storage.secrets import own_password

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def configured_password() -> str | None:
    """That of Prefect's settings, from a variable, a profile or a file."""
    settings = get_current_settings()
    configured = settings.server.api.auth_string or settings.api.auth_string
    return configured.get_secret_value() if configured else None


def password() -> str:
    return configured_password() or own_password()


def own_origins(port: int) -> str:
    """The web origins that may call a server's API: its own UI, by either name."""
    return f"http://127.0.0.1:{port},http://localhost:{port}"


def sign_in() -> None:
    """Give this process's Prefect client the password, for a server on this host only.

    With no server, Prefect starts a temporary one, which is to ask for that password too.
    """
    settings = get_current_settings()
    url = settings.api.url
    if url and urlsplit(url).hostname not in LOOPBACK:
        return
    known = SecretStr(password())
    if not settings.api.auth_string:
        settings.api.auth_string = known
    if not url:
        # Prefect hands a temporary server those of its settings that were set.
        settings.server.api.auth_string = known
        if settings.server.api.cors_allowed_origins == "*":
            settings.server.api.cors_allowed_origins = "http://127.0.0.1"
        settings.server.api = settings.server.api
        settings.server = settings.server
