"""Gives a pod to each workload that has none, since policy is judged for the day that it runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ryu_apps.resources.kubernetes.nodes import Node
from ryu_apps.resources.kubernetes.pods import Pod, PodSpec
from ryu_apps.resources.kubernetes.workloads import (
    NO_PODS_ANNOTATION,
    CronJob,
    DaemonSet,
    Job,
    JobSpec,
    Workload,
    workload_of,
)
from ryu_apps.sources.admission.write import some
from ryu_apps.sources.manifests.reader import Manifests
from ryu_apps.sources.simulator.scheduler import suits
from ryu_apps.state.cluster import Cluster
from ryu_apps.state.resource import Key, Resource


def woken(manifests: Manifests) -> Manifests:
    """The manifests, edited so that every workload has a pod, with notices of the edits."""
    resources, notices = dict(manifests.resources), list(manifests.notices)
    if idle := [*_scale_up(resources)]:
        notices.append(f"judged as if running, though they have no pod now: {some(idle)}")
    if pending := [*_free_from_node_selectors(resources)]:
        notices.append(f"placed though no node meets their nodeSelector: {some(pending)}")
    return manifests._replace(resources=resources, notices=notices, idle=frozenset(idle))


def _scale_up(resources: dict[Key, Resource]) -> Iterator[Key]:
    view = Cluster()
    view.resources = resources  # owners are found by their keys, which needs no index
    families: dict[Key, list[Resource]] = {}
    for resource in resources.values():
        if isinstance(resource, Workload | Pod):
            families.setdefault(workload_of(view, resource), []).append(resource)
    for top, family in families.items():
        workloads = [one for one in family if isinstance(one, Workload)]
        pods = [one for one in family if isinstance(one, Pod)]
        if not workloads or any(not pod.finished for pod in pods):
            continue
        # With its owner absent, as a Rollout is, the last ReplicaSet stands for the family.
        heads = [one for one in workloads if one.key == top] or workloads[-1:]
        head, running = heads[0], any(one.replicas for one in workloads)
        if NO_PODS_ANNOTATION in head.metadata.annotations or isinstance(head, DaemonSet):
            continue
        if (running and not pods) or (pods and isinstance(head, Job)):
            continue
        for other in family:
            if other is not head:
                del resources[other.key]
        if not head.replicas:
            number = "parallelism" if isinstance(head.pods, JobSpec) else "replicas"
            resources[head.key] = _edited(head, **{number: 1})
        yield top


def _free_from_node_selectors(resources: dict[Key, Resource]) -> Iterator[Key]:
    nodes = [one for one in resources.values() if isinstance(one, Node)]
    met: dict[frozenset[tuple[str, str]], bool] = {frozenset(): True}

    def is_stuck(spec: PodSpec) -> bool:
        if (wanted := frozenset(spec.node_selector.items())) not in met:
            met[wanted] = any(suits(node, spec.node_selector) for node in nodes)
        return not met[wanted] and not spec.node_name

    for key, one in list(resources.items()) if nodes else ():
        if isinstance(one, Pod) and is_stuck(one.spec):
            resources[key] = replace(one, spec=replace(one.spec, node_selector={}))
            yield key
        elif isinstance(one, Workload) and is_stuck((template := one.pods.template).spec):
            spec = replace(template.spec, node_selector={})
            resources[key] = _edited(one, template=replace(template, spec=spec))
            yield key


def _edited(workload: Workload, **changes: Any) -> Workload:
    pods = replace(workload.pods, **changes)
    if isinstance(workload, CronJob):
        jobs = replace(workload.spec.job_template, spec=pods)
        return replace(workload, spec=replace(workload.spec, job_template=jobs))
    return replace(workload, spec=pods)
