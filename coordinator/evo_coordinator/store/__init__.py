"""A run's folder: the ledger, its records and the model's files."""
