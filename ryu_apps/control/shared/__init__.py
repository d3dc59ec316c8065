"""What several controllers on one etcd need, beyond what one does."""
