"""One module per format. A released one never changes."""
