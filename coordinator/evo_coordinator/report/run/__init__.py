"""The sections of a search's report."""
