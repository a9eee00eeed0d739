"""What everything else is built on: `Suite`, `ShopSpec`, `Episode`, `Page` and actions."""
