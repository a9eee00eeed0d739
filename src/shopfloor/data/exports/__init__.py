"""Importing a shop's own export. What is particular to one format is in `sources/`."""
