"""Farms take jobs and give back outcomes."""
