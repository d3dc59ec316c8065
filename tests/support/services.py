"""Short ways to write the manifests of Services and of the way out."""

from tests.support.manifests import resource

OPENSHIFT = "network.openshift.io/v1"


def service(path, *ports, select=None, **spec):
    """A port is a number or a `ports` entry."""
    entries = [port if isinstance(port, dict) else {"port": port} for port in ports]
    named = [{"name": f"port-{index}", **entry} for index, entry in enumerate(entries)]
    return resource("v1", "Service", path, spec={"selector": select or {}, "ports": named, **spec})


def sticky(seconds):
    """The fields of a Service with session affinity."""
    config = {"clientIP": {"timeoutSeconds": seconds}}
    return {"sessionAffinity": "ClientIP", "sessionAffinityConfig": config}


def endpoints(path, addresses, port, protocol="TCP"):
    """The backends of a Service's first port."""
    ports = [{"name": "port-0", "port": port, "protocol": protocol}]
    subset = {"addresses": [{"ip": address} for address in addresses], "ports": ports}
    return resource("v1", "Endpoints", path, subsets=[subset])


def host_subnet(name, address, **rest):
    return resource(OPENSHIFT, "HostSubnet", name, host=name, hostIP=address, **rest)


def external_host(name, address, **spec):
    return resource("ryushift.io/v1", "ExternalHost", name, spec={"ip": address, **spec})


def firewall(namespace, *rules):
    """A rule is like `"Deny 0.0.0.0/0"` or `"Allow example.test"`."""
    egress = [
        {"type": verdict, "to": {"cidrSelector" if "/" in to else "dnsName": to}}
        for verdict, to in map(str.split, rules)
    ]
    spec = {"egress": egress}
    return resource(OPENSHIFT, "EgressNetworkPolicy", f"{namespace}/default", spec=spec)


def endpoint_slice(path, owner, entries, port, protocol="TCP", **labels):
    """The backends of a Service's first port. An entry is an address or an `endpoints` item."""
    listed = [one if isinstance(one, dict) else {"addresses": [one]} for one in entries]
    return resource(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        path,
        {"kubernetes.io/service-name": owner, **labels},
        addressType="IPv4",
        endpoints=listed,
        ports=[{"name": "port-0", "port": port, "protocol": protocol}],
    )


def in_state(document, *, ready=True, terminating=False):
    """A pod with a Ready condition, and perhaps a deletionTimestamp."""
    deleted = {"deletionTimestamp": "2026-01-01T00:00:00Z"} if terminating else {}
    status = document["status"] | {"conditions": [{"type": "Ready", "status": str(ready)}]}
    return document | {"metadata": document["metadata"] | deleted, "status": status}


def balanced_at(address, document, **ingress):
    """A Service as a LoadBalancer with that address."""
    status = {"loadBalancer": {"ingress": [{"ip": address, **ingress}]}}
    return document | {"spec": document["spec"] | {"type": "LoadBalancer"}, "status": status}
