"""Products, packs, downloads and the tagger."""
