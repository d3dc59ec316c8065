"""What the cluster should be: resources, how they are read, and how they are admitted."""
