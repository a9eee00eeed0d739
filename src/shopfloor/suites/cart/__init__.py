"""The cart suite: a cart, orders and their pages, over the classic search and navigation."""
