"""What shops with pages share: state, rules, pages, offers, search, URLs and routes, joined in a `Catalogue`."""
