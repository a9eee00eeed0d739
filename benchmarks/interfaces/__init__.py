"""What each interface and each command costs, beside the bare shop in the same run."""
