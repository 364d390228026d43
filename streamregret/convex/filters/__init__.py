"""The Kalman filters inside the adaptive linear models."""
