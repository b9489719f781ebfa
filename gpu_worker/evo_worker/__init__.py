"""Trains, exports and serves networks. The only package that imports torch."""
