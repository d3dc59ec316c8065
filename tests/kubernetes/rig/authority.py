"""A cluster's certificate authority."""

import subprocess
from pathlib import Path

NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 7"


class Authority:
    def __init__(self, folder: Path):
        self.folder = folder
        usage = "keyUsage=critical,keyCertSign"
        self.certificate, self.key = self._make("authority", "/CN=kubernetes", "-addext", usage)

    def issue(self, name: str, subject: str, *alternative_names: str) -> tuple[Path, Path]:
        """The files of a new certificate and of its key."""
        options = ["-CA", self.certificate, "-CAkey", self.key]
        options += ["-addext", "basicConstraints=critical,CA:FALSE"]
        if alternative_names:
            options += ["-addext", f"subjectAltName={','.join(alternative_names)}"]
        return self._make(name, subject, *options)

    def _make(self, name, subject, *options) -> tuple[Path, Path]:
        certificate, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = [*NEW.split(), "-subj", subject, "-out", certificate, "-keyout", key, *options]
        subprocess.run(command, check=True, capture_output=True)
        return certificate, key
