"""OpenStack's compute API, and as much of its neighbours as the `openstack` client needs."""
