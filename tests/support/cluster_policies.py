"""Short ways to write admin policies and OVN-Kubernetes' kinds in tests."""

from tests.support.manifests import resource, selector

ALPHA_1, ALPHA_2 = "policy.networking.k8s.io/v1alpha1", "policy.networking.k8s.io/v1alpha2"
OVN = "k8s.ovn.org/v1"
PRIMARY = {"k8s.ovn.org/primary-user-defined-network": ""}
ALL = {"namespaces": {}}


def within(namespace, **labels):
    """A subject or a peer: the pods of a namespace, or those of them that have some labels."""
    named = selector(**{"kubernetes.io/metadata.name": namespace})
    if not labels:
        return {"namespaces": named}
    return {"pods": {"namespaceSelector": named, "podSelector": selector(**labels)}}


def rule(action, *peers, ports=(), protocol="TCP", **rest):
    """Of v1alpha1. `admin` and `baseline` put its peers under `from` or `to`."""
    entries = [
        {"namedPort": one}
        if isinstance(one, str)
        else {"portNumber": {"protocol": protocol, "port": one}}
        for one in ports
    ]
    return {"action": action, "peers": list(peers), **({"ports": entries} if ports else {}), **rest}


def directed(ingress, egress):
    def under(field, rules):
        return [{field if key == "peers" else key: one[key] for key in one} for one in rules]

    return {"ingress": under("from", ingress), "egress": under("to", egress)}


def admin(name, priority, subject, ingress=(), egress=()):
    spec = {"priority": priority, "subject": subject, **directed(ingress, egress)}
    return resource(ALPHA_1, "AdminNetworkPolicy", name, spec=spec)


def baseline(subject, ingress=(), egress=()):
    spec = {"subject": subject, **directed(ingress, egress)}
    return resource(ALPHA_1, "BaselineAdminNetworkPolicy", "default", spec=spec)


def as_alpha_2(policy):
    """The ClusterNetworkPolicy that means the same. Any other manifest stays as it is."""

    def protocol(port):
        [(form, value)] = port.items()
        if form == "namedPort":
            return {"destinationNamedPort": value}
        span = {"range": {end: value.get(end) for end in ("start", "end")}}
        destination = {"number": value["port"]} if form == "portNumber" else span
        return {value["protocol"].lower(): {"destinationPort": destination}}

    def converted(one):
        protocols = {"protocols": list(map(protocol, one["ports"]))} if one.get("ports") else {}
        kept = {key: one[key] for key in one if key != "ports"}
        return kept | protocols | {"action": one["action"].replace("Allow", "Accept")}

    if policy["apiVersion"] != ALPHA_1:
        return policy
    spec = policy["spec"]
    rules = {side: list(map(converted, spec.get(side, ()))) for side in ("ingress", "egress")}
    spec = {"tier": "Admin" if "priority" in spec else "Baseline", "priority": 0} | spec | rules
    return policy | {"apiVersion": ALPHA_2, "kind": "ClusterNetworkPolicy", "spec": spec}


def _topology(role):
    return {"topology": "Layer2", "layer2": {"role": role, "subnets": ["10.0.0.0/24"]}}


def user_network(path, role="Primary"):
    return resource(OVN, "UserDefinedNetwork", path, spec=_topology(role))


def cluster_network(name, **labels):
    spec = {"namespaceSelector": selector(**labels), "network": _topology("Primary")}
    return resource(OVN, "ClusterUserDefinedNetwork", name, spec=spec)


def egress_firewall(namespace, *rules):
    """Each rule is a type, a CIDR or a name or a node's labels, and any ports such as "TCP 80"."""

    def entry(kind, to, *ports):
        field = "cidrSelector" if "/" in to else "dnsName"
        to = {"nodeSelector": selector(**to)} if isinstance(to, dict) else {field: to}
        ports = [dict(zip(("protocol", "port"), one.split(), strict=False)) for one in ports]
        return {"type": kind, "to": to, "ports": ports}

    spec = {"egress": [entry(*one) for one in rules]}
    return resource(OVN, "EgressFirewall", f"{namespace}/default", spec=spec)


def egress_ip(name, addresses, namespace, **labels):
    spec = {"egressIPs": addresses, "namespaceSelector": within(namespace)["namespaces"]}
    return resource(OVN, "EgressIP", name, spec=spec | {"podSelector": selector(**labels)})
