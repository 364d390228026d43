"""The kernels that serve a prediction and score it."""
