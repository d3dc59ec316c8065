"""Imports run one way, in the order of the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "ryu_apps"
TABLE = (ROOT / "docs/architecture.md").read_text().partition("## Packages")[2].partition("##")[0]
ROWS = re.findall(r"^\| `([^|]+)` ", TABLE, re.MULTILINE)
LAYERS = [name.removesuffix(".py") for row in ROWS for name in row.split("`, `")]
TREES = {
    str(path.relative_to(SOURCE).with_suffix("")): ast.parse(path.read_text())
    for path in sorted(SOURCE.rglob("*.py"))
    if path != SOURCE / "__init__.py"
}
REGISTRY = "kinds"
"""It lists every kind, so it imports later layers, and the readers of manifests import it."""
WIRING = {
    *("kinds", "state/store/records", "control/start", "api/app", "analysis/trace/endpoints"),
    *("node/daemons", "node/host/survey", "node/host/membership"),
    *("lab/commands", "lab/reconciler", "cli/image"),
}
"""The only modules outside `compute` that import it."""


def imports(module):
    """Each as a path such as `ryu_apps/state/cluster/Draft`."""
    for statement in ast.walk(TREES[module]):
        if isinstance(statement, ast.Import):
            yield from (alias.name.replace(".", "/") for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            package = statement.module.replace(".", "/")
            yield from (f"{package}/{alias.name}" for alias in statement.names)


def layer(module):
    return max((name for name in LAYERS if f"{module}/".startswith(f"{name}/")), key=len)


def own_imports(module):
    ours = (name for name in imports(module) if name.startswith("ryu_apps/"))
    return [name.partition("/")[2] for name in ours if name != "ryu_apps/__version__"]


def test_no_package_imports_a_later_one():
    backward = [
        f"{module} imports {name}"
        for module in TREES
        for name in own_imports(module)
        if LAYERS.index(layer(name)) > LAYERS.index(layer(module))
        and layer(name) not in (REGISTRY, "compute")
        and (module, name) != ("api/app", "web/page")  # the application mounts the page
    ]
    assert backward == []


def test_only_the_wiring_imports_nova():
    importers = {one for one in TREES if "compute" in map(layer, own_imports(one))}
    assert {one for one in importers if layer(one) != "compute"} == WIRING


@pytest.mark.parametrize("package", ["state", "resources", "intent", "pipelines"])
def test_the_core_knows_no_framework(package):
    core = [module for module in TREES if layer(module) == package]
    used = {name.partition("/")[0] for module in core for name in imports(module)}
    assert not used & {"ryu", "os_ken", "eventlet", "socket", "subprocess", "mininet", "webob"}
    assert REGISTRY not in {layer(name) for module in core for name in own_imports(module)}


def test_no_module_imports_ryu_by_name():
    assert not {name.partition("/")[0] for one in TREES for name in imports(one)} & {
        "ryu",
        "os_ken",
    }


def test_only_intent_reads_the_fields_of_a_policy():
    fields = {"pod_selector", "namespace_selector", "ip_block", "policy_types", "cidr_selector"}
    readers = {
        layer(module)
        for module, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and (node.attr in fields or re.search(r"\.spec\.(in|e)gress$", ast.unparse(node)))
    }
    assert readers == {"intent", "resources", "sources"}, "the last two check and store them"


def test_only_settings_reads_our_variables():
    reading = re.compile(r"(environ\.get|getenv)\(f?'RYUSHIFT_|environ\[f?'RYUSHIFT_\w+'\](?! =)")
    assert [module for module, tree in TREES.items() if reading.search(ast.unparse(tree))] == []
