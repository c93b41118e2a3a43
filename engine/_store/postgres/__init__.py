"""All that is particular to PostgreSQL, which several processes share."""
