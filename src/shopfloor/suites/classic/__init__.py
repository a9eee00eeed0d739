"""WebShop itself: one instruction, one purchase, and the original's pages and reward."""
