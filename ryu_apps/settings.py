"""Every `RYUSHIFT_*` environment variable, with its default. No other module reads one."""

from __future__ import annotations

import os
from typing import NamedTuple

from ryu_apps.errors import InvalidError


class Setting(NamedTuple):
    """One variable. It is read when it is asked for, and counts as unset when it is empty."""

    name: str
    default: str = ""

    @property
    def text(self) -> str:
        return os.environ.get(self.name) or self.default

    @property
    def is_on(self) -> bool:
        return self.text == "1"

    @property
    def seconds(self) -> int:
        if not self.text.isdecimal() or not int(self.text):
            raise InvalidError(
                f"{self.name} is {self.text!r}; give a whole number of seconds, from 1"
            )
        return int(self.text)


class Certificates(NamedTuple):
    """The paths of a TLS client's files, in the order of `ovs-vsctl set-ssl`."""

    key: Setting
    certificate: Setting
    authority: Setting


def _certificates(prefix: str) -> Certificates:
    return Certificates(*(Setting(f"{prefix}_{name}") for name in ("KEY", "CERT", "CACERT")))


# For every program.
HOME = Setting("RYUSHIFT_HOME")
TOKEN = Setting("RYUSHIFT_TOKEN")
DEBUG = Setting("RYUSHIFT_DEBUG")

# For a client of the controller.
URL = Setting("RYUSHIFT_URL")
LAB = Setting("RYUSHIFT_LAB")
CLIENT_TLS = _certificates("RYUSHIFT")

# For the controller.
NAME = Setting("RYUSHIFT_NAME")
TOPOLOGY = Setting("RYUSHIFT_TOPOLOGY")
SKIP_UNSUPPORTED = Setting("RYUSHIFT_SKIP_UNSUPPORTED")
PLAINTEXT = Setting("RYUSHIFT_PLAINTEXT")
REPAIR = Setting("RYUSHIFT_REPAIR", "auto")
LAB_REPAIR = REPAIR._replace(default="manual")
DNS = Setting("RYUSHIFT_DNS")
BINDING_AGE = Setting("RYUSHIFT_BINDING_AGE", "60")
BUILD_TIMEOUT = Setting("RYUSHIFT_BUILD_TIMEOUT", "120")
STORE = Setting("RYUSHIFT_STORE")
KUBECONFIG = Setting("RYUSHIFT_KUBECONFIG")
CONTEXT = Setting("RYUSHIFT_CONTEXT")
IN_CLUSTER = Setting("RYUSHIFT_IN_CLUSTER")
ETCD_USER = Setting("RYUSHIFT_ETCD_USER")
ETCD_PASSWORD = Setting("RYUSHIFT_ETCD_PASSWORD")
ETCD_TLS = _certificates("RYUSHIFT_ETCD")

# For a lab or a node.
DATAPATH = Setting("RYUSHIFT_DATAPATH", "userspace")
IMAGES = Setting("RYUSHIFT_IMAGES")
KVM = Setting("RYUSHIFT_KVM", "yes")
LIBVIRT = Setting("RYUSHIFT_LIBVIRT", "yes")
