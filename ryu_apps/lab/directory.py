"""The lab's endpoints at one moment, by name and by address."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches

from ryu_apps.errors import InvalidError, NotFoundError
from ryu_apps.lab.protocol import Endpoint


class Directory:
    def __init__(self, endpoints: Iterable[Endpoint]) -> None:
        self._named: dict[str, Endpoint] = {}
        self._at: defaultdict[str, list[Endpoint]] = defaultdict(list)
        for endpoint in endpoints:
            self._named.update(dict.fromkeys(filter(None, (endpoint.name, endpoint.id)), endpoint))
            for address in filter(None, (endpoint.ip, endpoint.ip6)):
                self._at[address].append(endpoint)

    def at(self, address: str) -> Endpoint | None:
        """What has an address, if that is certain. A node stands for its hostNetwork pods."""
        holders = self._at[address]
        shared = len(holders) > 1 and any(holder.is_logical for holder in holders)
        return holders[0] if holders and not shared else None

    def find(self, name: str) -> Endpoint:
        if found := self._named.get(name) or self.at(name) or self._named.get(f"default/{name}"):
            return found
        if holders := [holder.name for holder in self._at[name]]:
            raise InvalidError(f"{name} is the address of {', '.join(holders[:8])}; give a name")
        near = get_close_matches(name, self._named, 1)
        hint = f'did you mean "{near[0]}"?' if near else "`ryushift lab status` lists them"
        raise NotFoundError(f'the lab has no endpoint "{name}"; {hint}')
