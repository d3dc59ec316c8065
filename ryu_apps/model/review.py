"""Where OpenShift 3.11 itself would treat a cluster's policies differently from us."""

from __future__ import annotations

from ryu_apps.model.cluster import View


def review(view: View) -> list[str]:
    return []
