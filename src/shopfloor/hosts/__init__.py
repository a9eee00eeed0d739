"""Import paths of the TRL and Inspect integrations."""
