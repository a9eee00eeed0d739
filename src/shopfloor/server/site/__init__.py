"""The pages: those that agents shop on, with exactly the suite's text, and those for people."""
