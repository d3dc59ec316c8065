"""The cluster as indexed values: resources, drafts of changes, addresses and pools."""
