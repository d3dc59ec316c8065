"""The node's key and certificate, for which it trades its service-account token."""

from __future__ import annotations

import logging
import os
import time
from contextlib import closing, suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ryu_apps.api.client import Client
from ryu_apps.errors import InvalidError, RyushiftError
from ryu_apps.node.host.record import write_whole
from ryu_apps.settings import CLIENT_TLS, Setting

log = logging.getLogger(__name__)

_REPLY_SECONDS = 10
_RENEWAL_RETRY_SECONDS = 60
_ANONYMOUS = CLIENT_TLS._replace(key=Setting(""), certificate=Setting(""))
"""A controller ends the handshake if it is shown a certificate that is no longer valid."""


class Credentials:
    """Keeps the files that `CLIENT_TLS` names, for REST and for OVS.

    The key and the certificate share a file, so that no reader meets one without the other. OVS
    reads a file again when it changes.
    """

    def __init__(self, node: str, folder: Path, token_file: Path) -> None:
        self._node, self._token_file = node, token_file
        self._own, self._authority = folder / "node.pem", folder / "authority.crt"
        self._next_renewal = 0.0
        paths = self._own, self._own, self._authority
        os.environ.update(
            {one.name: str(path) for one, path in zip(CLIENT_TLS, paths, strict=True)}
        )

    def keep(self, url: str, authority: str) -> None:
        """Enrol if this authority has signed nothing valid of ours. Renew at half of its life."""
        try:
            issuer = x509.load_pem_x509_certificate(authority.encode())
        except ValueError:
            raise InvalidError("the authority on the Lease is no certificate in PEM") from None
        if not self._authority.exists() or self._authority.read_text() != authority:
            write_whole(self._authority, authority.encode())
        start, end = self._validity(issuer)
        if time.time() >= end:
            self._enrol(url)
        elif time.time() >= max((start + end) / 2, self._next_renewal):
            self._next_renewal = time.time() + _RENEWAL_RETRY_SECONDS
            try:
                self._enrol(url)
            except (RyushiftError, OSError) as error:
                log.warning("cannot renew the node's certificate yet: %s", error)

    def _validity(self, issuer: x509.Certificate) -> tuple[float, float]:
        with suppress(FileNotFoundError, ValueError, TypeError, InvalidSignature):
            own = x509.load_pem_x509_certificate(self._own.read_bytes())
            own.verify_directly_issued_by(issuer)
            if own.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME) == [self._name()]:
                return own.not_valid_before_utc.timestamp(), own.not_valid_after_utc.timestamp()
        return 0, 0

    def _enrol(self, url: str) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([self._name()]))
        request = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
        token = self._token_file.read_text()  # each time, since the kubelet replaces it
        with closing(Client(url, token, timeout=_REPLY_SECONDS, tls=_ANONYMOUS)) as api:
            certificate = api.post("/v1/certificates", {"request": request})["certificate"]
        secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        write_whole(self._own, secret + certificate.encode(), 0o600)
        log.warning("%s has a new certificate", self._node)

    def _name(self) -> x509.NameAttribute[str]:
        return x509.NameAttribute(x509.NameOID.COMMON_NAME, self._node)
