"""Reports: single HTML files that open offline. `run` holds what is particular to a search."""
