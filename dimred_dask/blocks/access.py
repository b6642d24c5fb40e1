"""Who may use a cluster that we start: whoever reaches a scheduler can run code on its workers.

As a scheduler's `--preload`, this module puts a password on the dashboard.
"""

from datetime import UTC, datetime, timedelta
from typing import Any

import dask
from distributed import Security
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router
from tornado.web import Application, RequestHandler

from dimred_dask.storage.secrets import is_authorised, own_password, secret

DASHBOARD_PASSWORD = "dimred.dashboard-password"  # a Dask setting; by default the user's own

_VALID_FOR = timedelta(days=365 * 30)


def own_security() -> Security:
    """TLS with the user's own certificate, which each side shows, and trusts alone."""
    pem = secret("cluster.pem", _new_certificate)
    certificate = pem[pem.index("-----BEGIN CERTIFICATE") :]
    roles = ("client", "scheduler", "worker")
    parts = {f"tls_{role}_{part}": pem for role in roles for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=certificate, **parts)


def dask_setup(scheduler: Any) -> None:
    password = dask.config.get(DASHBOARD_PASSWORD, None) or own_password()
    scheduler.http_server.request_callback = _Guarded(scheduler.http_application, password)


class _Guarded(Router):
    def __init__(self, application: Application, password: str) -> None:
        self.application = application
        self.password = password
        self.refusal = Application(default_handler_class=_Refusal)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> HTTPMessageDelegate:
        is_known = is_authorised(request.headers.get("Authorization", ""), self.password)
        return (self.application if is_known else self.refusal).find_handler(request, **options)


class _Refusal(RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.set_header("WWW-Authenticate", 'Basic realm="dimred", charset="UTF-8"')
        self.finish("Give the name and password of dimred.")


def _new_certificate() -> str:
    """A key and its self-signed certificate. Dask's own temporary one would lapse in a year."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "dimred")])
    yesterday = datetime.now(UTC) - timedelta(days=1)
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=yesterday.replace(tzinfo=None),
        not_valid_after=(yesterday + _VALID_FOR).replace(tzinfo=None),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return (private + certificate.public_bytes(pem)).decode()
