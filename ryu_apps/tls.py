"""The client's side of TLS, as the environment sets it up."""

from __future__ import annotations

import os
import ssl

from ryu_apps.errors import InvalidError


def client_context(prefix: str) -> ssl.SSLContext:
    """Trusts `PREFIX_CACERT`, or else the machine's authorities, and shows `PREFIX_CERT`."""
    names = [f"{prefix}_{name}" for name in ("CACERT", "CERT", "KEY")]
    authority, certificate, key = (os.environ.get(name) or None for name in names)
    try:
        context = ssl.create_default_context(cafile=authority)
        if certificate:
            context.load_cert_chain(certificate, key)
    except OSError as error:
        given = " or ".join(f"{name}={os.environ[name]}" for name in names if name in os.environ)
        raise InvalidError(f"cannot load {given}: {error.strerror or error}") from None
    return context
