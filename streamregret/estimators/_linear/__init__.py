"""What the estimators on raw features share."""
