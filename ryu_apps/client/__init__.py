"""Carries HTTP requests to one or several controllers. `ryu_apps.api.client` has the calls."""
