"""The contextual policy's two ways to predict a reward: Kalman filters, or a river model."""
