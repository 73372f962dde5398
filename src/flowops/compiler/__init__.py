"""Compiles checked flows into the lock and the bundle."""
