"""Imports OpenAPI 3.0 and 3.1 descriptions, one flow per operation."""
