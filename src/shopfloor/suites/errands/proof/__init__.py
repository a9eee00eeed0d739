"""The certificate of a task, and the fair solver and the episodes that it plays."""
