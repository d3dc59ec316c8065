"""Renders a chart with `helm template`."""

from __future__ import annotations

import re
from pathlib import Path

from ryu_apps.errors import InvalidError
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.options import Rendering
from ryu_apps.sources.manifests.renderers import installed, output_of

CHART = "Chart.yaml"
RENDERER = "helm"

_HEADING = rb"(?m)^---\n# Source: [^/\n]*/(.*)\n"
"""What helm prints before each manifest: the chart's name, and the template's path within it."""


def render(chart: Path, how: Rendering) -> list[Source]:
    """A source for each manifest, named after its template."""
    if not installed("helm"):
        raise InvalidError(
            f"{chart} is a Helm chart, and helm is not installed. Install helm 3.16 or later, or "
            f"pipe in what it renders: helm template {chart} | ryushift COMMAND -f -"
        )
    command = [
        *("helm", "template", str(chart.absolute()), f"--namespace={how.namespace}"),
        # A chart's schema can refer to others by URL, which helm would fetch.
        *("--skip-tests", "--skip-schema-validation"),
        *(f"--values={_csv_field(Path(file).absolute())}" for file in how.values),
    ]
    _, *parts = re.split(_HEADING, output_of(command, chart))
    if not parts:
        raise InvalidError(f"{chart}: the chart renders nothing; does it need --values FILE?")
    return [
        Source(str(chart / template.decode(errors="replace")), text, True, RENDERER)
        for template, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def _csv_field(path: Path) -> str:
    """Helm reads the option as a row of CSV, in which a comma would split the path."""
    return '"{}"'.format(str(path).replace('"', '""'))
