"""Studies of optimizers, and dendritic neurons. Nothing here uses a farm."""
