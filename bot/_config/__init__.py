"""The owner's settings: their keys and defaults, and how they are read."""
