"""Folders shaped like people's repositories, and the commands that read them."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from ryu_apps.cli import main
from ryu_apps.cli.inputs import Inputs
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.kubernetes.workloads import workload_of
from ryu_apps.sources.manifests.options import Rendering
from ryu_apps.state.resource import every
from tests.support.writing import of, workload


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def renderers(monkeypatch):
    """Puts the helm and kustomize that `./run test` installs on the PATH."""
    monkeypatch.setenv("PATH", str(Path(sys.prefix, "renderers/bin")), prepend=os.pathsep)
    for program in ("helm", "kustomize"):
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no {program}")


def write(files):
    """Each file's content is text, bytes, a document, or a tuple of documents."""
    for name, content in files.items():
        if not isinstance(content, str | bytes):
            documents = json.loads(json.dumps(content if isinstance(content, tuple) else [content]))
            content = yaml.safe_dump_all(documents, sort_keys=False)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def deployment(path, *ports, **spec):
    """Its pods have the label `app`, which is its name. A port is (name, number)."""
    ports = [{"name": name, "containerPort": number} for name, number in ports]
    labels = {"app": path.rpartition("/")[2]}
    return workload("Deployment", path, labels, {"containers": [{"ports": ports}]}, **spec)


def app(name):
    return {"matchLabels": {"app": name}}


def policy(path, selector=None, **spec):
    return of("NetworkPolicy", path, spec={"podSelector": selector or {}, **spec})


def loaded(*files, **rendering):
    return Inputs(Rendering(**rendering)).load(files, quiet=True)


def workloads(found):
    """Those of a loaded input that have a pod."""
    pods = found.cluster.find(every(Pod))
    return sorted({str(workload_of(found.cluster, pod)) for pod in pods})


def policies(found):
    return [key.path for key in found.manifests.resources if key.kind == "NetworkPolicy"]


def run(*arguments, status=0):
    """All that a command prints."""
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output
