"""The pipelines, by the name of the bridge that each programs."""

from ryu_apps.pipelines.openshift.br0 import BR0

PIPELINES = {pipeline.bridge: pipeline for pipeline in (BR0,)}
