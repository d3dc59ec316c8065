"""Sources of resources: manifests are read and admitted, and the simulator fills the gaps."""
