"""The `ryushift` command."""
