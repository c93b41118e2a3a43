"""The database. Text, emotions and settings are encrypted, and users are known only by a keyed digest."""

from emotone.engine._store.store import DATABASE_NAME, Store, check_store, open_store

__all__ = ["DATABASE_NAME", "Store", "check_store", "open_store"]
