"""Reads the public corpora and the model-written data."""
