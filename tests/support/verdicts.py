"""Stating who should reach whom in a lab."""

from ryu_apps.lab.handle import Probe


def holds(lab, allowed=(), denied=()):
    """Each entry is a Probe's fields. The datapath's cache follows a bundle by a moment."""
    expected = {Probe(*one): True for one in allowed} | {Probe(*one): False for one in denied}

    def wrong():
        answers = lab.probe_all(list(expected))
        return [str(p) for p, a in zip(expected, answers, strict=True) if a.answered != expected[p]]

    assert allowed, "a probe that should fail needs one beside it that should not"
    if wrong() and (still := wrong()):
        raise AssertionError(f"not as expected: {still}")
