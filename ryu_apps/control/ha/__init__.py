"""High availability: several controllers on one etcd."""
