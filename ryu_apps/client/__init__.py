"""Carries HTTP requests to one or several controllers. `ryu_apps.api.client` has the calls."""

# The server shares these two, and need not load urllib3 for them.
FILES = "application/vnd.ryushift.files+json"
"""The media type of several named files in one body."""
STALE = "Ryushift-Stale"
"""The header of a controller that is out of touch with etcd, or with Kubernetes' API server."""
