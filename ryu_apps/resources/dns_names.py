"""The DNS names that policies give as destinations."""

from __future__ import annotations

from ryu_apps.resources import fields
from ryu_apps.state.resource import Index, Resource

WILDCARD = "*."
"""At the start of a name, it stands for one label or more."""

WITH_DNS_NAMES: Index[Resource] = Index()
"""(): the policies that have a DNS name among their destinations."""


def plain_name(name: str) -> str:
    """In lower case, and with no final dot."""
    return name.lower().removesuffix(".")


def check_domain_name(field: str, name: str) -> None:
    is_name = fields.is_dns_name(plain_name(name).removeprefix(WILDCARD).replace("_", "x"))
    fields.expect(is_name, field, "a DNS name such as example.com or *.example.com", name)
