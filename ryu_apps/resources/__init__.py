"""The kinds of resource: each one's type, and the checks that need no other resource."""
