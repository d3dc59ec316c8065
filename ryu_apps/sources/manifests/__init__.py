"""Reads YAML and JSON manifests into checked resources."""
