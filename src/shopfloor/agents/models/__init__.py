"""Language models: the backends that reach them, and the agent that asks one."""
