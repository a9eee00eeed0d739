"""The version that results record."""

__version__ = "0.1.0"
