"""Files, and what `wide` asks of them: mostly by commands that need no controller."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.calls import Call, Caller, command, file_of, reading
from benchmarks.clusters import as_list, peer, pod, policy
from benchmarks.commands import ryushift
from benchmarks.figures import seconds
from benchmarks.reach import guarded
from benchmarks.rig import NODE, rig
from benchmarks.shapes import ends, namespaces_of, pods, spread_out
from ryu_apps.errors import UnavailableError
from tests.support.manifests import network, resource
from tests.support.services import firewall

_PATH = os.pathsep.join([str(Path(sys.prefix, "renderers/bin")), os.environ["PATH"]])
_linear = partial(command, is_linear=True)


def export(size: int) -> Iterator[Call]:
    """Pods in an export of the first shape"""
    everything, number = spread_out(size), namespaces_of(size)
    with rig(everything) as running, file_of(running.api.request("GET", "/v1/export")) as path:
        call = Caller(running.api, running.controller.env)
        yield _linear("check", path)
        yield _linear(f"flows {NODE} -f", path)
        yield _linear("trace -f", path, *ends(size, number))
        yield _linear("reach --from ns-0 -f", path)
        unchanged = call.run("apply --timeout 600 -f", path, is_linear=True)
        yield unchanged.named("ryushift apply, of the whole export")

        def prune() -> float:
            name = f"new-{next(call.numbers)}"
            call.apply(*(pod(name, f"pod-{index}", name, "app") for index in range(100)))
            return call.apply(*everything, prune=True)

        yield Call("prune a node, a namespace and their pods", prune, is_linear=True)
        yield Call("restart the controller", lambda: seconds(running.controller.restart), True)
        dump = ryushift("flows", NODE, env=call.env).encode()
        explain = partial(call.api.request, "POST", "/v1/explain", {}, dump, "text/plain")
        yield reading("POST /v1/explain, of a node's flows", explain, is_linear=True)
    walls = (firewall(f"ns-{index}", "Deny 198.19.0.0/16") for index in range(number))
    with file_of(as_list([network("multitenant"), *pods(size, number), *walls])) as path:
        yield _linear("migrate", path)


def checkout(size: int) -> Iterator[Call]:
    """Workloads in a repository, each with a policy of four peers"""
    documents = list(guarded(size))
    text = "".join(f"---\n{json.dumps(one)}\n" for one in documents)
    template = resource("template.openshift.io/v1", "Template", "all", objects=documents)
    files = {
        **{f"plain/{number}.yaml": json.dumps(one) for number, one in enumerate(documents)},
        "change.yaml": json.dumps(policy("ns-0", "new", {"app": "app-1"}, [peer("ns-1")])),
        "template.yaml": json.dumps(template),
        "kustomized/all.yaml": text,
        "kustomized/kustomization.yaml": "resources: [all.yaml]",
        "chart/templates/all.yaml": text,
        "chart/Chart.yaml": "{apiVersion: v2, name: all, version: 1.0.0}",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        plain, saved = Path(folder, "plain"), Path(folder, "saved.json")
        saved.write_text(ryushift("reach", "-f", plain, "-o", "json"))
        yield _linear("check", plain)
        yield _linear("reach -f", plain)
        yield _linear("reach --against", Path(folder, "change.yaml"), "-f", plain)
        yield _linear("reach --expect", saved, "-f", plain)
        for what, name, programs in (
            ("a Template", "template.yaml", ()),
            ("a kustomization", "kustomized", ("kustomize", "kubectl")),
            ("a Helm chart", "chart", ("helm",)),
        ):
            if programs and not any(shutil.which(one, path=_PATH) for one in programs):
                raise UnavailableError(f"{programs[0]} is not installed; `./run bench` installs it")
            rendering = _linear("check", Path(folder, name), env=os.environ | {"PATH": _PATH})
            yield rendering.named(f"ryushift check, of {what}")
