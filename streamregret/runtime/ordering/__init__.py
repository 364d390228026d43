"""The order in which events reach a learner: the merge, the watermark, the join and the batches."""
