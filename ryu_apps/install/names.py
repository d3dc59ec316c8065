"""The names by which the installed controllers and agents find each other."""

NAMESPACE = "ryushift"
LEASE = "ryushift"
SECRET = "ryushift"
AGENT_ACCOUNT = "ryushift-agent"
AUDIENCE = "ryushift"
"""Of the service-account token that an agent trades for its certificate."""

LEASES_PATH = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
URL_ANNOTATION = "ryushift.io/url"
"""On the Lease: the REST API of its holder."""
AUTHORITY_ANNOTATION = "ryushift.io/authority"
"""On the Lease: the certificate, in PEM, that signs the controllers' and the nodes'."""
NETWORK_ANNOTATION = "ryushift.io/first-network"
"""On the Lease: the ClusterNetwork to create, in JSON. `kubectl apply` cannot create one in the
same run as its CRD."""
CHECKPOINT_ANNOTATION = "ryushift.io/checkpoint"
"""On the Lease: a resourceVersion at which the nodes held what the cluster said."""
