"""The feature policy: a small network that scores each candidate action from features written for this shop."""
