"""An image run: its search, its final stage, its files and its report."""
