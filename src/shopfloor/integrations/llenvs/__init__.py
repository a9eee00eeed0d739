"""The shop as a conversation, with the shape and the names of llenvs."""
