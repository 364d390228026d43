"""What the served loss is compared with: the best candidate, interval, sequence or path."""
