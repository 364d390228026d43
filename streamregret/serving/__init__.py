"""Deciding and predicting for other programs: replicas, their log, and the HTTP service."""
