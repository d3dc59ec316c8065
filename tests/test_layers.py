"""Imports run one way, in the order of the table in docs/architecture.md."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TABLE = (ROOT / "docs/architecture.md").read_text().partition("## Packages")[2].partition("##")[0]
ROWS = re.findall(r"^\| `([^|]+)` ", TABLE, re.MULTILINE)
LAYERS = [name.removesuffix(".py") for row in ROWS for name in row.split("`, `")]
MODULES = sorted(set((ROOT / "ryu_apps").rglob("*.py")) - {ROOT / "ryu_apps/__init__.py"})


def imports(path):
    for statement in ast.walk(ast.parse(path.read_text())):
        if isinstance(statement, ast.Import):
            yield from (alias.name.split(".") for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield from ([*statement.module.split("."), alias.name] for alias in statement.names)


def layer(path):
    return path.relative_to(ROOT).parts[1].removesuffix(".py")


def test_no_package_imports_a_later_one():
    backward = [
        f"{path.relative_to(ROOT)} imports {'.'.join(name)}"
        for path in MODULES
        for name in imports(path)
        if name[0] == "ryu_apps" and name[1] in LAYERS[LAYERS.index(layer(path)) + 1 :]
    ]
    assert backward == []


@pytest.mark.parametrize("package", ["model", "pipelines"])
def test_the_core_knows_no_framework(package):
    used = {name[0] for path in MODULES if layer(path) == package for name in imports(path)}
    assert not used & {"ryu", "os_ken", "eventlet", "socket", "subprocess", "mininet", "webob"}


def test_no_module_imports_ryu_by_name():
    assert not {name[0] for path in MODULES for name in imports(path)} & {"ryu", "os_ken"}
