"""Logs of decisions: the service's own, and those that other systems write."""
