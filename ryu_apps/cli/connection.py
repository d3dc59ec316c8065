"""Where a command's cluster comes from: a controller, or files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ryu_apps import settings
from ryu_apps.cli.output import print_notices, progress
from ryu_apps.errors import UnavailableError
from ryu_apps.home import home, known_token

if TYPE_CHECKING:
    from ryu_apps.api.client import Client
    from ryu_apps.state.cluster import Cluster

DEFAULT_URL = "http://127.0.0.1:8080"
_ADVICE = (
    "\nStart one with `ryushift lab up FILE` or `ryushift controller FILE`, or set RYUSHIFT_URL."
)


def connect() -> Client:
    """The controller at RYUSHIFT_URL, else the running lab's, else the one at the default URL."""
    # Commands on files need neither: the one is slow to import, and the other needs Unix.
    from ryu_apps.api.client import Client
    from ryu_apps.lab.registry import all_running, running

    if url := settings.URL.text.rstrip("/"):
        lab = next((lab for lab in all_running() if url in (lab.url, *lab.url.split(","))), None)
    else:
        lab = running()
        if not lab and (name := settings.LAB.text):
            raise UnavailableError(f'RYUSHIFT_LAB is "{name}", and no lab of that name is running')
    if lab:
        return Client(lab.url, known_token(lab.home))
    return Client(url or DEFAULT_URL, known_token(home()), advice=_ADVICE)


def load_files(files: Sequence[str], *, skip_unsupported: bool = False) -> Cluster:
    """The cluster that the files describe. Its notices are printed."""
    from ryu_apps.sources.admission.admit import load  # the model is slow to import

    with progress("Reading the manifests", files):
        cluster, notices = load(files, skip_unsupported=skip_unsupported)
    print_notices(notices)
    return cluster
