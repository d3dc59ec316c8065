"""A certificate for 127.0.0.1 that vouches for itself, and serves both ends."""

import subprocess


def certificate(folder, name="own"):
    """The paths of the certificate and its key. It has no common name, as etcd's users need."""
    paths = str(folder / f"{name}.crt"), str(folder / f"{name}.key")
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    names = "-subj", f"/O={name}", "-addext", "subjectAltName=IP:127.0.0.1"
    command = [*make.split(), *names, "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(command, check=True, capture_output=True)
    return paths
