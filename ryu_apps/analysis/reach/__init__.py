"""`reach`: who can connect to whom."""
