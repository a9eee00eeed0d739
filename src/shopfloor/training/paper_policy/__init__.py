"""The paper's policy: a choice model for clicks, and a search model for queries."""
