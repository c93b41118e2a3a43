"""Measures a bundle as it is served, and writes and scores sheets for blind rating."""
