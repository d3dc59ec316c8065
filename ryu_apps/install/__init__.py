"""What `ryushift kubernetes manifests` installs in a cluster."""
