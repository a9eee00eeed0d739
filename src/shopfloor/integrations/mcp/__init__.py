"""The Model Context Protocol: one episode on stdio, and a run whose agent is a program."""
