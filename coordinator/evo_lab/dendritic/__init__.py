"""Dendritic neurons, for the paper's tasks and for users' tables. See docs/dendritic.md."""
