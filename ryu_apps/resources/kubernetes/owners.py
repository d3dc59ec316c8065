"""Finds the owners of a pod or a workload, by its `ownerReferences`."""

from __future__ import annotations

from ryu_apps.state.resource import Index, Key, Resource

OWNED_BY: Index[Resource] = Index()
"""(key of a possible owner)"""

_NAMED_AFTER = {
    "ReplicaSet": "Deployment",
    "ReplicationController": "DeploymentConfig",
    "Job": "CronJob",
}


def owner_keys(resource: Resource) -> list[Key]:
    """The owner that it names, then the workload after which that owner may be named.

    An export often has a Deployment `web` and pods of `web-7d77fb55cc`, but not that ReplicaSet.
    """
    if not resource.metadata.owner_references:
        return []
    owner = resource.metadata.owner_references[0]
    keys = [Key(owner.kind, resource.namespace, owner.name)]
    if above := _NAMED_AFTER.get(owner.kind):
        keys.append(Key(above, resource.namespace, owner.name.rpartition("-")[0]))
    return keys


def is_replica(resource: Resource) -> bool:
    """Whether it is a pod named as we name a workload's: `OWNER-0`, `OWNER-1` and so on.

    Where another has that name, the owner's kind goes before the number: `web-cronjob-0`.
    """
    stem, _, number = resource.name.rpartition("-")
    owners = resource.metadata.owner_references
    if resource.key.kind != "Pod" or not number.isdigit() or len(owners) != 1:
        return False
    return stem in replica_stems(owners[0].kind, owners[0].name)


def replica_stems(kind: str, name: str) -> tuple[str, str]:
    """What the names of a workload's pods may begin with, the usual one first."""
    return name, f"{name}-{kind.lower()}"
