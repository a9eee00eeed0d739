"""Drawing the tasks from a seed."""
