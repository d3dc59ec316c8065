"""Stands in for workload controllers: makes pods `NAME-0`, `NAME-1`…, unless the input has them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from msgspec.structs import replace

from ryu_apps.resources import fields
from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.owners import is_replica, owner_keys, replica_stems
from ryu_apps.resources.kubernetes.pods import Pod, check_pod_name
from ryu_apps.resources.kubernetes.workloads import (
    MAX_PODS,
    NO_PODS_ANNOTATION,
    CronJob,
    DaemonSet,
    Deployment,
    DeploymentConfig,
    Job,
    JobSpec,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
    check_workload,
    dependents,
    owner_of,
)
from ryu_apps.sources.admission.write import Group, Handler, Write
from ryu_apps.sources.simulator.scheduler import in_order, suits
from ryu_apps.state.resource import (
    Key,
    Metadata,
    OwnerReference,
    Resource,
    every,
    without_annotation,
)

POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
JOB_NAME_LABELS = ("job-name", "batch.kubernetes.io/job-name")

SHORT_NAMES: dict[type[Workload], tuple[str, ...]] = {
    Deployment: ("deploy",),
    DeploymentConfig: ("dc",),
    StatefulSet: ("sts",),
    DaemonSet: ("ds",),
    ReplicaSet: ("rs",),
    ReplicationController: ("rc",),
    CronJob: ("cj",),
    Job: (),
}


def admit(write: Write) -> None:
    draft = write.draft
    if write.nodes_changed:
        write.give_again(draft.find(every(DaemonSet)))
    if write.starting:
        # The file may have lost the pods that stood in for a workload's own.
        orphaned = (key for resource in write.removed.values() for key in owner_keys(resource))
        write.give_again(w for key in set(orphaned) if isinstance(w := draft.at(key), Workload))
    given = [workload for kind in SHORT_NAMES for workload in write.given(kind)]
    if not given:
        return
    old = {w.key: draft.get(type(w), w.name, w.namespace) for w in given}
    podless = {one.key for one in given if NO_PODS_ANNOTATION in one.metadata.annotations}
    write.supplied |= podless
    given = [without_annotation(one, NO_PODS_ANNOTATION) for one in given]
    for workload in given:
        draft.put(workload)
    _check_total(write, [workload for workload in given if workload.key not in write.supplied])
    taken: dict[Key, Resource] = {pod.key: pod for pod in write.given(Pod)}
    exported = {owner_of(draft, found) for found in write.input.values() if not is_replica(found)}
    # A StatefulSet's pods have their names on a real cluster too, so no namesake may take them.
    stateful = {one.key.path for one in given if isinstance(one, StatefulSet)}
    for workload in sorted(given, key=lambda one: _yields_names(one, stateful)):
        if workload.key in exported:
            for pod in dependents(draft, workload.key):
                if is_replica(pod) and pod.key not in write.input:
                    write.withdraw(pod)
        elif workload.key not in write.supplied and draft.at(workload.key):
            _reconcile(write, workload, old[workload.key], taken)


def _yields_names(workload: Workload, stateful: set[str]) -> bool:
    return not isinstance(workload, StatefulSet) and workload.key.path in stateful


def _check_total(write: Write, workloads: list[Workload]) -> None:
    nodes, total = write.draft.count(every(Node)), 0
    for workload in workloads:
        total += nodes if isinstance(workload, DaemonSet) else workload.replicas
        if total > MAX_PODS:
            raise write.invalid(workload, f"the workloads come to more than {MAX_PODS:,} pods")


def _reconcile(
    write: Write, workload: Workload, old: Workload | None, taken: dict[Key, Resource]
) -> None:
    """Make a workload's pods what it asks for. Those of an export stay until it is changed."""
    existing = dependents(write.draft, workload.key)
    changed = old is not None and old.spec != workload.spec
    if not changed and not all(map(is_replica, existing)):
        return
    ours = {pod.name: pod for pod in existing if isinstance(pod, Pod) and is_replica(pod)}
    wanted = dict(_places(write, workload, ours, taken))
    for dependent in existing:
        if not (isinstance(dependent, Pod) and dependent.name in wanted):
            remove(write, dependent)
    rolled = not old or _replica(old, "-0", "") != _replica(workload, "-0", "")
    for name, node in wanted.items():
        if name not in ours or rolled:
            pod = _replica(workload, name, node)
            if name not in ours and (other := taken.get(pod.key) or write.draft.at(pod.key)):
                owner = owner_of(write.draft, other)
                whose = f"belongs to {owner}" if owner else "exists by itself"
                raise write.conflict(workload, f"its pod would be {pod.key}, which {whose}")
            taken[pod.key] = pod
            write.give(pod)


def _places(
    write: Write, workload: Workload, ours: dict[str, Pod], taken: dict[Key, Resource]
) -> Iterator[tuple[str, str]]:
    """The name of each pod that a workload should have, and a DaemonSet's node for it."""
    spec, stems = workload.pods.template.spec, replica_stems(workload.key.kind, workload.name)

    def named(number: int) -> str:
        usual, other = f"{stems[0]}-{number}", f"{stems[1]}-{number}"
        if usual in ours or other in ours:
            return usual if usual in ours else other
        key = Key("Pod", workload.namespace, usual)
        return other if key in taken or write.draft.at(key) else usual

    if not isinstance(workload, DaemonSet):
        first = workload.spec.ordinals.start if isinstance(workload, StatefulSet) else 0
        yield from ((named(n), "") for n in range(first, first + workload.replicas))
        return
    on_node = {pod.node: name for name, pod in ours.items()}
    free = (name for n in count() if (name := named(n)) not in ours)
    for node in sorted(write.draft.find(every(Node)), key=lambda node: in_order(node.name)):
        if suits(node, spec.node_selector) and spec.node_name in ("", node.name):
            yield on_node.get(node.name) or next(free), node.name


def _replica(workload: Workload, name: str, node: str) -> Pod:
    template = workload.pods.template
    labels = template.metadata.labels
    spec = replace(template.spec, node_name=node) if node else template.spec
    # Selectors name the labels that Kubernetes' own controllers add.
    if isinstance(workload, StatefulSet) and len(name) <= fields.MAX_LABEL:
        index = name.rpartition("-")[2]
        real_name = f"{workload.name}-{index}"
        labels = labels | {POD_NAME_LABEL: real_name, POD_INDEX_LABEL: index}
        hostname = real_name.replace("_", "-").replace(".", "-")
        spec = replace(spec, hostname=hostname, subdomain=workload.spec.service_name)
    elif len(workload.name) <= fields.MAX_LABEL:
        if isinstance(jobs := workload.pods, JobSpec) and not jobs.manual_selector:
            # A CronJob names each Job after the minute of its run.
            job = (
                f"{workload.name[:52]}-00000000" if isinstance(workload, CronJob) else workload.name
            )
            labels = dict.fromkeys(JOB_NAME_LABELS, job) | labels
        elif isinstance(workload, DeploymentConfig):
            labels = {"deploymentconfig": workload.name} | labels
    return Pod(
        metadata=Metadata(
            name=name,
            namespace=workload.namespace,
            labels=labels,
            annotations=template.metadata.annotations,
            owner_references=(OwnerReference(kind=workload.key.kind, name=workload.name),),
        ),
        spec=spec,
    )


def remove(write: Write, resource: Resource) -> None:
    """Remove a workload and all that it owns, but for what the input has."""
    waiting = [resource]
    while waiting:
        owner = waiting.pop()
        if isinstance(owner, Workload):
            waiting += (d for d in dependents(write.draft, owner.key) if d.key not in write.input)
        write.withdraw(owner)


GROUP = Group(
    admit,
    tuple(
        Handler(
            kind,
            short,
            check=check_workload,
            check_name=check_pod_name,
            annotations=(NO_PODS_ANNOTATION,),
            delete=remove,
            retire=remove,
        )
        for kind, short in SHORT_NAMES.items()
    ),
)
