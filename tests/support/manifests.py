"""Short ways to write manifests in tests."""

import json

from ryu_apps.sources.admission import admit
from ryu_apps.sources.manifests.files import Source
from ryu_apps.sources.manifests.reader import read
from ryu_apps.state.cluster import Cluster, Draft


def resource(api_version, kind, path, labels=None, annotations=None, **rest):
    namespace, _, name = path.rpartition("/")
    metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def network(mode):
    plugin = f"redhat/openshift-ovs-{mode}"
    return resource("network.openshift.io/v1", "ClusterNetwork", "default", pluginName=plugin)


def node(name):
    return resource("v1", "Node", name)


def namespace(name, **labels):
    return resource("v1", "Namespace", name, labels)


def net_namespace(name, annotations=None, **rest):
    api = "network.openshift.io/v1"
    return resource(api, "NetNamespace", name, None, annotations, netname=name, **rest)


def pod(path, node="node-1", labels=None, ports=(), ip=None, **annotations):
    """Annotations are ours, as in `mac="learn"`; a port is a number or a `ports` entry."""
    ports = [port if isinstance(port, dict) else {"containerPort": port} for port in ports]
    spec = {"nodeName": node, "containers": [{"name": "main", "ports": ports}]}
    annotations = {f"ryushift.io/{name}": value for name, value in annotations.items()}
    status = {"podIP": ip} if ip else {}
    return resource("v1", "Pod", path, labels, annotations, spec=spec, status=status)


def selector(**labels):
    return {"matchLabels": labels}


def policy(path, select=None, **spec):
    spec = {"podSelector": selector(**select or {}), **spec}
    return resource("networking.k8s.io/v1", "NetworkPolicy", path, spec=spec)


def text(*documents):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": documents})


def drafted(cluster, *documents):
    """The changes that applying the documents would make."""
    draft = Draft(cluster)
    admit.apply(draft, read([Source("test.json", text(*documents).encode())]))
    return draft.changes()


def cluster_of(*documents):
    cluster = Cluster()
    cluster.apply(drafted(cluster, *documents))
    return cluster
