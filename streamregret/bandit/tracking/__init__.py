"""A policy's regret against its arms, and the choice of which arms to track."""
