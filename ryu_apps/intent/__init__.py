"""What the cluster means: ordered rules over address sets, Services and egress.

Only this package interprets policy. The pipelines compile its rules, and `evaluate` judges by them.
"""
