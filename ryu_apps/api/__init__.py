"""The REST API, as one WSGI application."""
