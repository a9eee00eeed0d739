"""Episodes and rollouts as Ray tasks. Ray places them, and runs again those whose worker is lost."""
