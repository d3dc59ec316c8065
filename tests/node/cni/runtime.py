"""Calls a CNI plugin as a container runtime does."""

import json
import subprocess

CONFIGURATION = {"cniVersion": "1.0.0", "name": "ryushift", "type": "ryushift"}


def call(plugin: list, configuration: dict | bytes = CONFIGURATION, **variables) -> dict | None:
    """What it prints. The `variables` lack their CNI_. An error must come with a failing status."""
    text = configuration if isinstance(configuration, bytes) else json.dumps(configuration).encode()
    environment = {f"CNI_{name}": value for name, value in variables.items()}
    done = subprocess.run(plugin, input=text, env=environment, capture_output=True)
    assert done.stderr == b""
    printed = json.loads(done.stdout or "null")
    assert bool(done.returncode) == ("code" in (printed or {})), printed
    return printed
