"""CNI 1.0's calls, results and errors."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from ryu_apps.errors import RyushiftError
from ryu_apps.node.cni import plugin
from ryu_apps.node.network import DEVICE
from ryu_apps.resources.kubernetes.sandboxes import Sandbox, sandbox_port
from ryu_apps.resources.links import Bandwidth
from ryu_apps.state.addresses import derived_mac

LARGEST_CALL = 1 << 20
_CONTAINER = re.compile(r"[A-Za-z0-9][-\w.]{0,252}", re.ASCII)
_Rate = Annotated[int, Meta(ge=0, le=10**15)]


class Code(IntEnum):
    """Those below 100 are the specification's."""

    INCOMPATIBLE_VERSION = 1
    UNKNOWN_CONTAINER = 3
    INVALID_VARIABLE = 4
    UNDECODABLE = 6
    INVALID_CONFIGURATION = 7
    TRY_AGAIN_LATER = plugin.TRY_AGAIN_LATER
    NOT_AS_ADDED = 100
    BUG = 999


class CniError(RyushiftError):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Rates(Struct, rename="camel"):
    """In bits per second."""

    ingress_rate: _Rate = 0
    egress_rate: _Rate = 0


class _RuntimeConfig(Struct):
    bandwidth: _Rates = msgspec.field(default_factory=_Rates)


class _Address(Struct):
    address: str


class _Result(Struct):
    ips: tuple[_Address, ...] = ()


class Configuration(Struct, rename="camel"):
    cni_version: str
    runtime_config: _RuntimeConfig = msgspec.field(default_factory=_RuntimeConfig)
    prev_result: _Result | None = None

    @property
    def bandwidth(self) -> Bandwidth:
        rates = self.runtime_config.bandwidth
        return Bandwidth(rates.ingress_rate / 1e6, rates.egress_rate / 1e6)


class Call(NamedTuple):
    command: str
    container: str
    netns: str
    device: str
    arguments: str
    configuration: Configuration

    def pod(self) -> tuple[str, str, str]:
        """Its namespace, its name and, if the runtime tells it, its UID."""
        given = dict(pair.partition("=")[::2] for pair in self.arguments.split(";"))
        namespace, name, uid = (given.get(f"K8S_POD_{x}", "") for x in ("NAMESPACE", "NAME", "UID"))
        if not (namespace and name):
            problem = "CNI_ARGS must name the pod, by K8S_POD_NAMESPACE and K8S_POD_NAME"
            raise CniError(Code.INVALID_VARIABLE, problem)
        return namespace, name, uid


def read_call(request: bytes) -> Call:
    """Decode what the plugin sent. Raises CniError."""
    if len(request) > LARGEST_CALL:
        raise CniError(Code.INVALID_CONFIGURATION, f"the call is over {LARGEST_CALL} bytes long")
    *values, text = request.split(b"\0", len(plugin.VARIABLES))
    try:
        command, container, netns, device, arguments = (one.decode() for one in values)
    except ValueError:
        problem = f"one of {', '.join(plugin.VARIABLES)} is not UTF-8"
        raise CniError(Code.INVALID_VARIABLE, problem) from None
    if command not in ("ADD", "DEL", "CHECK"):
        raise _invalid("CNI_COMMAND", command, "ADD, DEL, CHECK or VERSION")
    if not _CONTAINER.fullmatch(container):
        raise _invalid("CNI_CONTAINERID", container, "up to 253 letters, digits and -_.")
    if not device or (device != DEVICE and command != "DEL"):
        raise _invalid("CNI_IFNAME", device, f"{DEVICE}, since this is a pod's primary network")
    return Call(command, container, netns, device, arguments, _configuration(text))


def _configuration(text: bytes) -> Configuration:
    try:
        configuration = msgspec.json.decode(text, type=Configuration)
    except msgspec.ValidationError as error:
        raise CniError(Code.INVALID_CONFIGURATION, f"the configuration is wrong: {error}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise CniError(Code.UNDECODABLE, f"the configuration is not JSON: {error}") from None
    if (version := configuration.cni_version) not in plugin.VERSIONS:
        problem = f'cniVersion is "{version}"; give one of {", ".join(plugin.VERSIONS)}'
        raise CniError(Code.INCOMPATIBLE_VERSION, problem)
    return configuration


def _invalid(variable: str, value: str, wanted: str) -> CniError:
    return CniError(Code.INVALID_VARIABLE, f'{variable} is "{value}"; give {wanted}')


def result(call: Call, sandbox: Sandbox, length: int, routes: Mapping[str, str]) -> dict[str, Any]:
    """ADD's. The gateway is that of the default route."""
    version, mac = call.configuration.cni_version, derived_mac(sandbox.address)
    family = {"version": "4"} if version.startswith("0.") else {}
    address = {"address": f"{sandbox.address}/{length}", "gateway": routes["0.0.0.0/0"]}
    return {
        "cniVersion": version,
        "interfaces": [
            {"name": sandbox_port(sandbox.address)},
            {"name": call.device, "mac": mac, "sandbox": call.netns},
        ],
        "ips": [{**family, **address, "interface": 1}],
        "routes": [{"dst": cidr, "gw": gateway} for cidr, gateway in routes.items() if gateway],
    }
