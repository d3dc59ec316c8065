"""The running controller: commits revisions and keeps every switch and node agent in step."""
