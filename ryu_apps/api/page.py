"""To be filled."""

from ryu_apps.api.routes import Routes

routes = Routes()
