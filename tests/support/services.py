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
