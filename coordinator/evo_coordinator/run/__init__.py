"""A run's lifecycle, which `lifecycle` tells from start to end."""
