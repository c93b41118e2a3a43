"""Owns the conversations: admission, the queue, one turn, crisis and erasure."""
