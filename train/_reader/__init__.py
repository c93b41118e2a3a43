"""The reader: its network, its task, and the data for its critic and its guards."""
