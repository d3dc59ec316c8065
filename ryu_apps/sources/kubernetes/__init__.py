"""A live Kubernetes cluster as a source. Nothing that it holds is ever refused."""
