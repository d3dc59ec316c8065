"""The cluster's own certificate authority and REST token, which controllers share in a Secret."""

from __future__ import annotations

import secrets
from base64 import b64decode, b64encode
from datetime import datetime, timedelta, timezone
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import CertificatePublicKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ryu_apps.errors import InvalidError
from ryu_apps.home import make_folder
from ryu_apps.install import names
from ryu_apps.sources.kubernetes.server import ApiError, ApiServer

AUTHORITY_LIFE, NODE_LIFE = timedelta(days=20 * 365), timedelta(days=30)
_CLOCK_SKEW = timedelta(hours=1)
_PATH = f"/api/v1/namespaces/{names.NAMESPACE}/secrets/{names.SECRET}"
_SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, server: ApiServer) -> None:
        """Reads the Secret. The first controller to find it empty fills it in."""
        data = _filled_secret(server)
        try:
            self.token, self.pem = data["token"].decode(), data["ca.crt"].decode()
            self._certificate = x509.load_pem_x509_certificate(data["ca.crt"])
            key = serialization.load_pem_private_key(data["ca.key"], None)
            if not isinstance(key, ec.EllipticCurvePrivateKey):
                raise ValueError("ca.key is no elliptic-curve key")
        except (KeyError, ValueError) as error:
            problem = f"the Secret {names.NAMESPACE}/{names.SECRET} is damaged ({error})"
            raise InvalidError(f"{problem}; remove its data, and a new one is made") from None
        self._key = key

    def certify_controller(self, address: str, folder: Path) -> tuple[str, str, str]:
        """Write a certificate for this address, its key, and the authority's. Returns the paths."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._issue(
            "ryushift controller", key.public_key(), AUTHORITY_LIFE,
            x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
            x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]),
        )  # fmt: skip
        paths = [make_folder(folder) / name for name in ("tls.crt", "tls.key", "ca.crt")]
        for path, data in zip(paths, (certificate, _key_pem(key), self.pem.encode()), strict=True):
            path.touch(mode=0o600)
            path.write_bytes(data)
        return str(paths[0]), str(paths[1]), str(paths[2])

    def certify_node(self, node: str, request: str) -> str:
        """A node's certificate, for the key of a signing request. The rest of that is ignored."""
        try:
            signed = x509.load_pem_x509_csr(request.encode())
            if not signed.is_signature_valid:
                raise ValueError("its signature is wrong")
        except ValueError as error:
            raise InvalidError(f"request: not a certificate request in PEM: {error}") from None
        if len(node) > 64:
            raise InvalidError(f"{node}: a certificate can name a node of 64 characters at most")
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._issue(node, signed.public_key(), NODE_LIFE, usage).decode()

    def _issue(
        self, name: str, key: CertificatePublicKeyTypes, life: timedelta, *more: x509.ExtensionType
    ) -> bytes:
        builder = _builder(name, key, life).issuer_name(self._certificate.subject)
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        for extension in (issuer, x509.BasicConstraints(False, None), *more):
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _filled_secret(server: ApiServer) -> dict[str, bytes]:
    while not (secret := server.get(_PATH)).get("data"):
        data = {name: b64encode(value).decode() for name, value in _new_secret().items()}
        try:
            server.send("PUT", _PATH, secret | {"data": data})
        except ApiError as error:
            if error.code != 409:
                raise
    return {name: b64decode(value) for name, value in secret["data"].items()}


def _new_secret() -> dict[str, bytes]:
    key, name = ec.generate_private_key(ec.SECP256R1()), "ryushift authority"
    certificate = (
        _builder(name, key.public_key(), AUTHORITY_LIFE)
        .issuer_name(_name(name))
        .add_extension(x509.BasicConstraints(True, 0), critical=True)
        .add_extension(_SIGNS_CERTIFICATES, critical=True)
        .sign(key, hashes.SHA256())
    )
    token = secrets.token_hex(24).encode()
    return {"ca.crt": certificate.public_bytes(_PEM), "ca.key": _key_pem(key), "token": token}


def _builder(name: str, key: CertificatePublicKeyTypes, life: timedelta) -> x509.CertificateBuilder:
    now = datetime.now(timezone.utc)
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .public_key(key)
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
    )


def _name(common: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
