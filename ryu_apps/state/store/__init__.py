"""The durable log of revisions."""
