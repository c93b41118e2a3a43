"""The papers' own networks, each beside the task that trains it."""
