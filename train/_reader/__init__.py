"""The reader: its network, its task, and the data for its guards."""
