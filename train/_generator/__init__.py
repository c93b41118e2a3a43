"""The generator: its network, its task, its probes, and an owner's dialogues to adapt it to."""
