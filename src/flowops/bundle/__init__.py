"""The stored formats: the bundle, its plans and the lock."""
