"""Alembic's scripts. Revisions are the format numbers: 1, 2 and so on."""
