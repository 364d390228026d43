"""What other policies would have earned, estimated from a log, and the audit of that log."""
