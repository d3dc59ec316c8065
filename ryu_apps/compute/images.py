"""Where built guest images live. The controller and the nodes of a lab all look there."""

from __future__ import annotations

import os
from pathlib import Path

from ryu_apps import settings
from ryu_apps.home import calling_user

TINY_VM = "tiny-vm"


def image_folder(name: str) -> Path:
    """In `RYUSHIFT_IMAGES`, or else the XDG cache. It exists once the image is built."""
    if chosen := settings.IMAGES.text:
        return Path(chosen, name).absolute()
    user = calling_user()
    cache = os.environ.get("XDG_CACHE_HOME") or Path(user.pw_dir if user else Path.home(), ".cache")
    return Path(cache, "ryushift/images", name)
