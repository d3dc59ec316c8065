"""Stands in for a scheduler and the workload controllers, and marks all that it invents."""
