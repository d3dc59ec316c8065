"""The names of the ends that files do not hold, and what kind of end a name is."""

from __future__ import annotations

from collections.abc import Iterable

OUTSIDE = "(outside)"
DNS = "(dns)"
API_SERVER = "(api-server)"
NODES = "(nodes)"
INTERNET = "(internet)"
ANY_POD = "(any pod)"
GENERAL = (ANY_POD, DNS, API_SERVER, NODES, INTERNET, OUTSIDE)
"""Those that every cluster has."""

_SELECTED = "(any pod: "


def any_pod(terms: Iterable[str]) -> str:
    """As in "(any pod: namespace shop, app=web)"."""
    return f"{_SELECTED}{text})" if (text := ", ".join(terms)) else ANY_POD


def is_any_pod(name: str) -> bool:
    return name == ANY_POD or is_selected(name)


def is_selected(name: str) -> bool:
    """Whether it is an `(any pod: …)`."""
    return name.startswith(_SELECTED)


def terms_of(name: str) -> frozenset[str]:
    """The reverse of `any_pod`."""
    return frozenset(() if name == ANY_POD else name[len(_SELECTED) : -1].split(", "))


def is_cidr(member: str) -> bool:
    """No namespace has a dot or a colon in its name."""
    head, slash, _ = member.partition("/")
    return bool(slash) and member[0] != "(" and ("." in head or ":" in head)


def is_pod(member: str) -> bool:
    if member[0] == "(":
        return member == DNS or is_any_pod(member)
    return "/" in member and not is_cidr(member)
