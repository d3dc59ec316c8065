"""Where state, logs and the API token live, and where programs are found."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ryu_apps import settings

if TYPE_CHECKING:
    import pwd


def calling_user() -> pwd.struct_passwd | None:
    """The user behind `sudo`, or None when nobody is."""
    if (uid := os.environ.get("SUDO_UID")) and os.geteuid() == 0:
        import pwd  # which Windows lacks, and `reach -f` runs there

        return pwd.getpwuid(int(uid))
    return None


def home() -> Path:
    """`RYUSHIFT_HOME`, or else the XDG state folder. It may not exist yet."""
    if chosen := settings.HOME.text:
        return Path(chosen).absolute()
    if state := os.environ.get("XDG_STATE_HOME"):
        return Path(state, "ryushift")
    user = calling_user()
    return Path(user.pw_dir if user else Path.home(), ".local/state/ryushift")


def search_path() -> str:
    """PATH, with the folders that Debian leaves out of an ordinary user's."""
    folders = [*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"]
    return os.pathsep.join(dict.fromkeys(folders))


def hand_over(path: Path) -> None:
    """Give what root made under `sudo` to the calling user, who will next come without it."""
    if user := calling_user():
        os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)


def make_folder(path: Path) -> Path:
    """Create a folder, and its parents, that only the calling user can read."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        hand_over(path)
    return path


def known_token(folder: Path) -> str | None:
    """The token of the controller whose home is `folder`, if this user can read it."""
    if token := settings.TOKEN.text:
        return token
    try:
        return (folder / "token").read_text().strip() or None
    except OSError:
        return None


def ensure_token(folder: Path) -> str:
    """The token to demand, generated into a file for its owner's eyes if there is none."""
    if token := known_token(folder):
        return token
    token, path = os.urandom(24).hex(), make_folder(folder) / "token"
    path.unlink(missing_ok=True)
    path.touch(mode=0o600, exist_ok=False)
    path.write_text(token + "\n")
    hand_over(path)
    return token
