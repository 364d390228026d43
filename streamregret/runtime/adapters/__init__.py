"""How a run drives each kind of learner."""
