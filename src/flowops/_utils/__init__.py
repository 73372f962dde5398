"""Helpers with no knowledge of flows: JSON, suggestions and progress."""
