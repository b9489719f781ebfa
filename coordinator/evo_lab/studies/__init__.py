"""Studies: methods by problems by seeded runs, their statistics, and their reports."""
