"""`ryushift clouds`"""

from __future__ import annotations

from pathlib import Path

import click

from ryu_apps import settings
from ryu_apps.cli.connection import connect
from ryu_apps.cli.yaml_text import yaml_text
from ryu_apps.errors import InvalidError

_SERVICES = {
    "compute": "/compute/v2.1",
    "image": "/image",
    "network": "/network",
    "block_storage": "/volume/v3",
    "identity": "/identity/v3",
}


@click.command()
@click.option("--name", default="ryushift", show_default=True, help="The cloud's name.")
def clouds(name: str) -> None:
    """Print a clouds.yaml for the openstack client. It holds the token.

    \b
      (umask 077; ryushift clouds > clouds.yaml)
      openstack --os-cloud ryushift server list
    """
    api = connect()
    api.get("/healthz")
    url = api.url.partition(",")[0]
    if not url.startswith("http"):
        raise InvalidError(f"the openstack client cannot reach {url}; set RYUSHIFT_URL to HTTP")
    if not api.token:
        raise InvalidError("the controller's token is not known here; set RYUSHIFT_TOKEN")
    cloud = {
        "auth_type": "admin_token",
        "auth": {"token": api.token, "endpoint": url + _SERVICES["compute"]},
        **{f"{service}_endpoint_override": url + path for service, path in _SERVICES.items()},
    }
    if url.startswith("https") and (authority := settings.CLIENT_TLS.authority.text):
        cloud["cacert"] = str(Path(authority).absolute())
    click.echo(yaml_text({"clouds": {name: cloud}}), nl=False)
