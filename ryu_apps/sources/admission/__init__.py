"""What admission does with each kind: checks, allocation and deletion. `kinds` lists them."""
