"""The pipelines, by the name of the bridge that each programs."""

from ryu_apps.pipelines.openshift.br0 import BR0
from ryu_apps.pipelines.ovn.br_int import BR_INT

PIPELINES = {pipeline.bridge: pipeline for pipeline in (BR0, BR_INT)}
