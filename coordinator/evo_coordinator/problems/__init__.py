"""Objectives over whole populations."""
