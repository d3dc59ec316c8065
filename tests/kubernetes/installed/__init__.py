"""The tests that share one cluster, with ryushift installed as it is by default."""
