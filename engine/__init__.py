"""Conversations, their store, the guards and inference."""
