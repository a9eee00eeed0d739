"""The tools of the shop and of the customer."""
