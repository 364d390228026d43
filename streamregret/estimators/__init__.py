"""The river estimators that users import, one family to a file.

A learner predicts, stores the prediction until its label comes, and then scores it and learns.
`_base` has the Python side of that, and `_scoring` the compiled side, which is called the core.
"""
