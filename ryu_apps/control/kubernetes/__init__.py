"""A controller whose cluster lives in Kubernetes: it follows the API server, and keeps no store."""
