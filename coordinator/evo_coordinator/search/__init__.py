"""The CNN search: its space, its loop and its finalists."""
