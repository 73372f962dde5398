"""Lint rules, their registry, and the formats of a report."""
