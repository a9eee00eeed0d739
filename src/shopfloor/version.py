"""The version that results record."""

__version__ = "0.2.0"
