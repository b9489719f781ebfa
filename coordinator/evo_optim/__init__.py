"""Optimizers, their drivers and test functions, on NumPy alone."""

MAX_POPULATION = 10_000
MAX_GENERATIONS = 1_000_000
