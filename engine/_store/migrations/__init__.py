"""Alembic's scripts. Revisions are the format numbers: 2, 3 and so on."""
