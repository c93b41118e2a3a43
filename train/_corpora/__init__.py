"""Reads the public corpora and the model-written data that several networks share."""
