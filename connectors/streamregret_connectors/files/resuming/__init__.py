"""How a checkpoint knows the files that it has read."""
