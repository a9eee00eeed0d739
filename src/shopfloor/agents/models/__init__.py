"""The backends that reach language models: a remote service, or a Transformers model in this process."""
