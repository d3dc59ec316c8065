"""TLS: where it is needed, the client's side of it, and who is at the other end."""

from __future__ import annotations

import ssl
from ipaddress import ip_address
from typing import Any

from ryu_apps import settings
from ryu_apps.errors import InvalidError


def is_loopback(host: str) -> bool:
    try:
        return host in ("localhost", "127.0.0.1") or ip_address(host).is_loopback
    except ValueError:
        return False


def certified_name(connection: Any) -> str:
    """The one common name in the certificate that the peer has proved to be its own, or else ""."""
    certificate = hasattr(connection, "getpeercert") and connection.getpeercert()
    subject = certificate["subject"] if certificate else ()
    names = [value for part in subject for key, value in part if key == "commonName"]
    return names[0] if len(names) == 1 else ""


def client_context(files: settings.Certificates) -> ssl.SSLContext:
    """Trust the given authority, or else the machine's, and show any certificate given."""
    try:
        context = ssl.create_default_context(cafile=files.authority.text or None)
        if files.certificate.text:
            context.load_cert_chain(files.certificate.text, files.key.text or None)
    except OSError as error:
        given = " or ".join(f"{one.name}={one.text}" for one in reversed(files) if one.text)
        raise InvalidError(f"cannot load {given}: {error.strerror or error}") from None
    return context
