"""Manifests of logical networks."""

from tests.support.writing import of


def switch(name, subnet=None, **spec):
    return of("LogicalSwitch", name, spec={"subnet": subnet, **spec})


def port(name, on="a", annotations=None, **spec):
    return of("LogicalPort", name, None, annotations, spec={"switch": on, **spec})


def router(name, *ports, **spec):
    """Each port is a switch's name, or a mapping."""
    ports = [{"switch": one} if isinstance(one, str) else one for one in ports]
    return of("LogicalRouter", name, spec={"ports": ports, **spec})


def nat(type_, external, logical):
    return {"type": type_, "externalIP": external, "logicalIP": logical}


def group(name, *ports):
    return of("PortGroup", name, spec={"ports": ports})


def acl(name, action="drop", direction="to-lport", **spec):
    return of("ACL", name, spec={"action": action, "direction": direction, **spec})


def balancer(name, vip, *backends, on=("a",), port=80):
    backends = [{"ip": address} for address in backends]
    spec = {"switches": on, "vip": vip, "port": port, "backends": backends}
    return of("LoadBalancer", name, spec=spec)


A = switch("a", "10.0.0.0/24")
B = switch("b", "10.0.1.0/24", subnet6="fd00:1::/64")
PUBLIC = switch("public", "192.168.0.0/16", external=True)
