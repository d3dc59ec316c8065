"""Probes for tests that expect an answer, and so can afford to wait for one on a busy machine."""

from ryu_apps.lab.handle import Probe

PATIENCE = 8


def call(lab, source, destination, port=80, protocol="tcp", **how):
    return lab.probe(source, destination, port=port, protocol=protocol, timeout=PATIENCE, **how)


def answerers(lab, source, destination, port=80, protocol="tcp", times=40):
    """Who answers so many calls. An empty name stands for those that failed."""
    probes = [Probe(source, destination, port, protocol)] * times
    return {answer.name for answer in lab.probe_all(probes, PATIENCE)}


def passing(lab, *probes):
    """Those of the probes, which are meant to be blocked, that were answered."""
    answers = lab.probe_all([Probe(*probe) for probe in probes])
    return [probe for probe, answer in zip(probes, answers, strict=True) if answer.answered]


def cluster_ip(lab, path):
    return lab.api.get(f"/v1/services/{path}")["spec"]["clusterIP"]
