"""Describes a flow's actions in words."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ryu_apps.analysis.explain import userdata
from ryu_apps.analysis.explain.vocabulary import Vocabulary
from ryu_apps.analysis.trace.wording import listed
from ryu_apps.openflow.parser import ParsedAction, arguments_of, options, read_actions
from ryu_apps.openflow.spellings import read_slice

_RESERVED = {
    "NORMAL": "switch it as an ordinary learning switch would",
    "FLOOD": "flood it",
    "ALL": "send out of every other port",
    "IN_PORT": "send back out of the input port",
    "LOCAL": "send to the bridge's own port",
    "CONTROLLER": "send to the controller",
}
_PLAIN = {
    "drop": "drop",
    "dec_ttl": "lower the TTL by one",
    "ct_clear": "forget the conntrack state",
    "push_vlan": "add a VLAN tag",
    "pop_vlan": "remove the VLAN tag",
    "strip_vlan": "remove the VLAN tag",
    "mod_vlan_vid": "set the VLAN to {}",
    "mod_vlan_pcp": "set the VLAN priority to {}",
    "mod_nw_tos": "set the type of service to {}",
    "push_mpls": "add an MPLS label",
    "pop_mpls": "remove an MPLS label",
    "set_queue": "use queue {}",
    "group": "hand to group {}",
    "meter": "limit the rate by meter {}",
    "exit": "stop all further actions",
    "clear_actions": "empty the action set",
    "sample": "report a sample ({})",
    "learn": "add a flow made from this packet ({})",
    "multipath": "choose a path by hash ({})",
    "bundle": "send out of one of several ports ({})",
    "bundle_load": "choose one of several ports ({})",
    "resubmit": "look up again, as if from another port ({})",
}

_Phrase = tuple[str, str]
"""A verb that neighbours can share, or nothing, and the rest."""


class ActionWords:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._words, self._layout = vocabulary, vocabulary.layout
        self._known: dict[str, str] = {}

    def say(self, text: str) -> str:
        if text not in self._known:
            self._known[text] = self._sentence(read_actions(text))
        return self._known[text]

    def _sentence(self, actions: Sequence[ParsedAction]) -> str:
        clauses = []
        for verb, run in groupby(self._phrases(_unstacked(actions)), lambda phrase: phrase[0]):
            rests = [rest for _, rest in run]
            rests = _ranged(rests) if verb == "clear" else rests
            clauses += [f"{verb} {listed(rests, len(rests))}"] if verb else rests
        return "; ".join(clauses) or "do nothing"

    def _phrases(self, actions: Sequence[ParsedAction]) -> Iterator[_Phrase]:
        words, name, kind = self._words, self._words.name, self._words.kind
        clears = sum(map(_clears, actions)) > 2
        for place, action in enumerate(actions, 1):
            verb, _, value, target, source, _ = action
            if (
                verb == "set"
                and target.field == "metadata"
                and isinstance(value, int)
                and (entered := self._layout.kind(value))
            ):
                kind = entered
                yield "", f"enter {self._layout.datapath(value)}"
            elif clears and _clears(action):
                yield "clear", name(target)
            elif verb == "set":
                yield "set", f"{name(target)} to {words.value(target, value)}"
            elif verb == "move":
                kind = "" if target.field == "metadata" else kind
                yield "copy", f"{name(source)} to {name(target)}"
            elif verb == "swap":
                yield "swap", f"{name(source)} with {name(target)}"
            elif verb in ("push", "pop"):
                yield ("save", name(source)) if verb == "push" else ("restore", name(target))
            elif verb == "output" and value not in _RESERVED:
                yield "send out of", self._layout.port(value)
            elif verb == "conjunction":
                number, _, clause = str(value).partition(",")
                yield "meet", f"clause {clause.replace('/', ' of ')} of conjunction {number}"
            elif verb == "table":
                how = "go to" if place == len(actions) else "run"
                yield "", f"{how} {words.table_name(value, kind)}"
            else:
                yield "", self._other(action, kind)

    def _other(self, action: ParsedAction, kind: str) -> str:
        verb, text, value, target, source, nested = action
        if verb == "output":
            return _RESERVED[str(value)]
        if verb == "output_to":
            return f"send out of the port in {self._words.name(source)}"
        if verb == "clone":
            return f"with a copy {{ {self._sentence(nested)} }}"
        if verb == "write_actions":
            return f"after the last table {{ {self._sentence(nested)} }}"
        if verb == "ct":
            return self._conntrack(action, kind)
        if verb == "controller":
            return self._controller(options(str(value)))
        if verb == "note":
            return self._layout.note(self._words.table, str(value))
        if verb == "check_pkt_larger":
            return f"set {self._words.name(target)} if the packet is larger than {value} bytes"
        return _PLAIN[verb].format(value) if verb in _PLAIN else f"do {text}"

    def _conntrack(self, action: ParsedAction, kind: str) -> str:
        given = arguments_of(action)
        said = "commit the connection" if "commit" in given else "look up the connection"
        if zone := given.get("zone"):
            said += f" in {self._zone(zone)}"
        if "nat" in given:
            said += f", {_translation(options(given['nat']))}"
        if action.nested:
            said += f", and on it {{ {self._sentence(action.nested)} }}"
        if action.value != "":
            said += f", then go to {self._words.table_name(action.value, kind)}"
        return said

    def _zone(self, zone: str) -> str:
        try:
            register = self._words.name(read_slice(zone))
        except ValueError:
            return f"zone {zone}"
        return f"its {register}" if register.endswith("zone") else f"the zone from {register}"

    def _controller(self, given: dict[str, str]) -> str:
        data = given.get("userdata", "")
        if decoded := userdata.decode(data) if self._layout.is_ovn else None:
            (name, wish, _), arguments, nested = decoded
            said = f"have the controller {wish}: {name}"
            said += f"({arguments})" if arguments else ""
            said += f" {{ {self._nested(nested)} }}" if nested else ""
        else:
            said = _RESERVED["CONTROLLER"] + (f" with the userdata {data}" if data else "")
        if meter := given.get("meter_id"):
            said += f", through meter {meter}"
        return said + (", and wait for its answer" if "pause" in given else "")

    def _nested(self, text: str) -> str:
        try:
            return self.say(text)
        except ValueError:
            return text


def _clears(action: ParsedAction) -> bool:
    field = action.target.field
    return action.verb == "set" and action.value == 0 and ("reg" in field or field == "in_port")


def _ranged(names: list[str]) -> list[str]:
    """With "reg0 to reg9" in place of the ten."""

    def run(numbered: tuple[int, str]) -> object:
        place, name = numbered
        return int(name[3:]) - place if re.fullmatch(r"reg\d+", name) else name

    runs = ([name for _, name in found] for _, found in groupby(enumerate(names), run))
    return [one for run in runs for one in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run)]


def _translation(given: dict[str, str]) -> str:
    for key, end in (("src", "source"), ("dst", "destination")):
        if key not in given:
            continue
        address, _, port = given[key].partition(":")
        if given[key] and address != "0.0.0.0":
            return f"translating its {end} to {given[key]}"
        # With no address, or zeros, conntrack changes only a port that is already in use.
        return f"changing no address, and its {end} port " + (
            f"to {port}" if port else "only on a clash"
        )
    return "applying its NAT"


def _unstacked(actions: Sequence[ParsedAction]) -> list[ParsedAction]:
    """OVN copies and swaps fields by way of the stack. This gives the copies and swaps back."""
    done: list[ParsedAction] = []
    at = 0
    while at < len(actions):
        first, *rest = actions[at : at + 4]
        verbs = [action.verb for action in (first, *rest)] if first.verb == "push" else []
        if verbs == ["push", "push", "pop", "pop"] and (pair := _pair(first, *rest)):
            done += pair
            at += 4
        elif verbs[:2] == ["push", "pop"]:
            if first.source != rest[0].target:
                done.append(ParsedAction("move", "", "", rest[0].target, first.source))
            at += 2
        elif verbs[:3] == ["push", "move", "pop"] and (rest[0].target, rest[0].source) == (
            first.source,
            rest[1].target,
        ):
            done.append(ParsedAction("swap", "", "", rest[1].target, first.source))
            at += 3
        else:
            done.append(first)
            at += 1
    return done


def _pair(
    outer: ParsedAction, inner: ParsedAction, inner_pop: ParsedAction, outer_pop: ParsedAction
) -> list[ParsedAction]:
    if (outer.source, inner.source) == (inner_pop.target, outer_pop.target):
        return [ParsedAction("swap", "", "", inner.source, outer.source)]
    if inner_pop.target.field == outer.source.field:
        return []
    pairs = (inner, inner_pop), (outer, outer_pop)
    return [
        ParsedAction("move", "", "", pop.target, push.source)
        for push, pop in pairs
        if pop.target != push.source
    ]
