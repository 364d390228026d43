"""What every estimator shares: single rounds, batches, and predictions that await a label."""
