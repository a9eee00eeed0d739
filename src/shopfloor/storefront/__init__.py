"""What shops with pages share: the state, the rules, the pages, offers, search, URLs and routes between pages."""
