"""A cluster to write to, as the controller does, with no store."""

import json

from ryu_apps.kinds import KINDS, manifest
from ryu_apps.resources.kubernetes.pods import Pod
from ryu_apps.resources.openshift.host_subnets import HostSubnet
from ryu_apps.resources.openshift.net_namespaces import NetNamespace
from ryu_apps.sources.admission import admit, vnids
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Cluster, Draft
from ryu_apps.state.resource import Key, every


def of(kind, path, labels=None, annotations=None, **rest):
    namespace, _, name = path.rpartition("/")
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": KINDS[kind].api_version, "kind": kind, "metadata": metadata, **rest}


def network(mode="networkpolicy", cidr="10.128.0.0/14", bits=9, **rest):
    ranges = [{"CIDR": cidr, "hostSubnetLength": bits}]
    return of("ClusterNetwork", "default", pluginName=mode, clusterNetworks=ranges, **rest)


def pod(path, node=None, ip=None, annotations=None, **spec):
    return of("Pod", path, None, annotations, spec={"nodeName": node, **spec}, status={"podIP": ip})


def workload(kind, path, labels=None, pod_spec=None, **spec):
    template = {"metadata": {"labels": labels}, "spec": pod_spec}
    return of(kind, path, spec={"template": template, **spec})


def owned(document, kind, name):
    document["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return document


def manifests(*documents, **options):
    """Each document is YAML text or a mapping."""
    texts = (text if isinstance(text, str) else json.dumps(text) for text in documents)
    return read([Source("in.yaml", ("\n---\n".join(texts) or "[]").encode())], **options)


class State(Cluster):
    def __init__(self, *documents):
        super().__init__()
        self.write(*documents)

    def edit(self, function, *args, **options):
        draft = Draft(self)
        function(draft, *args, **options)
        self.notices, changes = "\n".join(draft.notices), draft.changes()
        self.apply(changes)
        return changes

    def write(self, *documents, prune=False):
        return self.edit(admit.apply, manifests(*documents), prune=prune)

    def start(self, *documents):
        return self.edit(admit.start_up, manifests(*documents))

    def delete(self, kind, path):
        return self.edit(admit.delete, key(kind, path))

    def join(self, *namespaces, to):
        return self.edit(vnids.join, namespaces, to)

    def one(self, kind, path):
        return self.resources[key(kind, path)]

    def names(self, kind):
        return sorted(found.key.path for found in self.find(every(KINDS[kind])))

    def export(self):
        return [manifest(found) for kind in KINDS.values() for found in self.find(every(kind))]

    def pods(self, field):
        return {found.key.path: getattr(found, field) for found in self.find(every(Pod))}

    def subnets(self):
        return {host.name: host.subnet for host in self.find(every(HostSubnet))}

    def vnids(self):
        return {tenant.name: tenant.netid for tenant in self.find(every(NetNamespace))}


def key(kind, path):
    namespace, _, name = path.rpartition("/")
    return Key(kind, namespace, name)
