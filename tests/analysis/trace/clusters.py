"""Manifests that the tests of `trace` and `reach` share."""

from tests.support.manifests import resource, selector

OPENSHIFT = "network.openshift.io/v1"


def host_subnet(name, ip, **rest):
    return resource(OPENSHIFT, "HostSubnet", name, hostIP=ip, **rest)


def external_host(name, ip, **spec):
    return resource("ryushift.io/v1", "ExternalHost", name, spec={"ip": ip, **spec})


def service(path, app, port=80, target=8080, node_port=None, **spec):
    ports = [{"port": port, "targetPort": target, **({"nodePort": node_port} if node_port else {})}]
    spec |= {"type": "NodePort"} if node_port else {}
    spec |= {"selector": {"app": app}} if app else {}
    return resource("v1", "Service", path, spec={"ports": ports, **spec})


def firewall(path, *rules):
    egress = [{"type": kind, "to": {"cidrSelector": cidr}} for kind, cidr in rules]
    return resource(OPENSHIFT, "EgressNetworkPolicy", path, spec={"egress": egress})


def deployment(path, replicas=1):
    labels = {"app": path.partition("/")[2]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main"}]}}
    spec = {"replicas": replicas, "selector": selector(**labels), "template": template}
    return resource("apps/v1", "Deployment", path, spec=spec)


def allow(app, *ports):
    """An ingress rule."""
    return {"from": [{"podSelector": selector(app=app)}], "ports": [{"port": one} for one in ports]}
