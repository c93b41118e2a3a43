"""Finds what a user said long ago, or asked to have kept, that bears on their message."""
