"""Classic tasks of a user's own: generated for a shop's export, or read from a file."""
