"""Workloads: the kinds that stand for pods, and who owns whom."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from msgspec import field

from ryu_apps.resources import fields, metadata
from ryu_apps.resources.kubernetes.owners import OWNED_BY, owner_keys
from ryu_apps.resources.kubernetes.pods import (
    POD_ANNOTATIONS,
    PodSpec,
    check_pod_name,
    check_template,
)
from ryu_apps.resources.kubernetes.selectors import Selector, check_selector
from ryu_apps.state.cluster import View
from ryu_apps.state.resource import (
    Key,
    Lookup,
    Metadata,
    Resource,
    Value,
)

NO_PODS_ANNOTATION = "ryushift.io/no-pods"
"""Marks a workload in an export whose pods were all deleted, so that restoring makes none."""


class PodTemplate(Value, frozen=True):
    metadata: Metadata = field(default_factory=Metadata)
    spec: PodSpec = field(default_factory=PodSpec)


class ReplicatedSpec(Value, frozen=True):
    template: PodTemplate
    replicas: int = 1
    selector: Selector | None = None


class ControllerSpec(Value, frozen=True):
    template: PodTemplate
    replicas: int = 1
    selector: dict[str, str] = {}


class Ordinals(Value, frozen=True):
    start: int = 0


class StatefulSetSpec(ReplicatedSpec, frozen=True):
    service_name: str = ""
    ordinals: Ordinals = Ordinals()


class DaemonSetSpec(Value, frozen=True):
    template: PodTemplate
    selector: Selector | None = None


class JobSpec(Value, frozen=True):
    template: PodTemplate
    parallelism: int = 1
    manual_selector: bool = False
    """Whether Kubernetes leaves its pods' labels as they are written."""
    selector: Selector | None = None


class JobTemplate(Value, frozen=True):
    spec: JobSpec


class CronJobSpec(Value, frozen=True):
    job_template: JobTemplate


PodsSpec = ReplicatedSpec | ControllerSpec | DaemonSetSpec | JobSpec


class Workload(Resource, frozen=True):
    api_version: ClassVar[str] = "apps/v1"
    namespaced: ClassVar[bool] = True
    pods_field: ClassVar[str] = "spec"

    spec: PodsSpec | CronJobSpec

    @property
    def pods(self) -> PodsSpec:
        """The part that describes its pods, found at `pods_field`."""
        return self.spec.job_template.spec if isinstance(self.spec, CronJobSpec) else self.spec

    @property
    def replicas(self) -> int:
        """How many pods it asks for. A DaemonSet leaves that to the nodes."""
        if isinstance(pods := self.pods, DaemonSetSpec):
            return 0
        return pods.parallelism if isinstance(pods, JobSpec) else pods.replicas

    def lookups(self) -> Iterator[Lookup[Any]]:
        yield from super().lookups()
        yield from map(OWNED_BY, owner_keys(self))


class Deployment(Workload, frozen=True):
    plural: ClassVar[str] = "deployments"

    spec: ReplicatedSpec


class ReplicaSet(Workload, frozen=True):
    plural: ClassVar[str] = "replicasets"

    spec: ReplicatedSpec


class StatefulSet(Workload, frozen=True):
    plural: ClassVar[str] = "statefulsets"

    spec: StatefulSetSpec


class DaemonSet(Workload, frozen=True):
    plural: ClassVar[str] = "daemonsets"

    spec: DaemonSetSpec


class DeploymentConfig(Workload, frozen=True):
    api_version: ClassVar[str] = "apps.openshift.io/v1"
    plural: ClassVar[str] = "deploymentconfigs"

    spec: ControllerSpec


class ReplicationController(Workload, frozen=True):
    api_version: ClassVar[str] = "v1"
    plural: ClassVar[str] = "replicationcontrollers"

    spec: ControllerSpec


class Job(Workload, frozen=True):
    api_version: ClassVar[str] = "batch/v1"
    plural: ClassVar[str] = "jobs"

    spec: JobSpec


class CronJob(Workload, frozen=True):
    api_version: ClassVar[str] = "batch/v1"
    plural: ClassVar[str] = "cronjobs"
    pods_field: ClassVar[str] = "spec.jobTemplate.spec"

    spec: CronJobSpec


def owner_of(view: View, resource: Resource) -> Key | None:
    """The nearest owner that exists, or else the one that the resource names."""
    keys = owner_keys(resource)
    return next((key for key in keys if view.at(key)), keys[0] if keys else None)


def dependents(view: View, owner: Key) -> list[Resource]:
    """The pods and workloads that belong directly to a workload."""
    return [found for found in view.find(OWNED_BY(owner)) if owner_of(view, found) == owner]


def workload_of(view: View, pod: Resource) -> Key:
    """A pod's topmost owner, which may be absent from the cluster; or the pod itself."""
    chain = [pod.key]
    while (resource := view.at(chain[-1]) if chain[1:] else pod) is not None:
        if (owner := owner_of(view, resource)) is None or owner in chain:
            break
        chain.append(owner)
    return chain[-1]


MAX_PODS = 250_000
"""That the workloads of one write may stand for."""


def check_workload(workload: Workload) -> None:
    field, spec = workload.pods_field, workload.pods
    check_pod_name("metadata.name, with its pods' numbers", f"{workload.name}-{MAX_PODS}")
    number = "parallelism" if isinstance(spec, JobSpec) else "replicas"
    fields.within(f"{field}.{number}", workload.replicas, 0, MAX_PODS)
    if isinstance(spec.selector, Selector):
        check_selector(f"{field}.selector", spec.selector)
    elif spec.selector:
        fields.labels(f"{field}.selector", spec.selector)
    if isinstance(workload, StatefulSet):
        fields.within("spec.ordinals.start", workload.spec.ordinals.start, 0, (1 << 31) - 1)
        if workload.spec.service_name:
            fields.dns_label("spec.serviceName", workload.spec.service_name)
    metadata.check(f"{field}.template.metadata", spec.template.metadata, POD_ANNOTATIONS)
    check_template(f"{field}.template.", spec.template.metadata, spec.template.spec)
