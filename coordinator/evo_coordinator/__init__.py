"""Runs the optimizer, hands candidates to a farm and keeps the ledger."""
