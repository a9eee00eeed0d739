"""The audit of evaluators: labelled end states, and the evaluators that are tested against them."""
