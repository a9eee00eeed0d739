"""The errands suite: buy for a customer through the tools of the Universal Commerce Protocol."""
