"""Files: the mapped container of packs and indexes, and the readers of users' text, tables and JSON."""
