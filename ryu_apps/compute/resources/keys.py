"""OpenSSH public keys."""

from __future__ import annotations

import base64
import hashlib

from ryu_apps.resources.fields import FieldError

MAX_KEY = 16 << 10


def fingerprint(field: str, public_key: str) -> str:
    """The MD5 form that Nova shows. The error never quotes the text: it may be a private key."""
    try:
        line = public_key.strip()
        algorithm, encoded, *_ = line.split()
        blob = base64.b64decode(encoded, validate=True)
        named = len(algorithm).to_bytes(4, "big") + algorithm.encode()
        if len(line) <= MAX_KEY and line.isprintable() and blob.startswith(named):
            return hashlib.md5(blob, usedforsecurity=False).digest().hex(":")
    except ValueError:
        pass
    raise FieldError(field, "expected one OpenSSH public key, as in id_ed25519.pub")
