"""JSON Schema: reference resolution, validation and compatibility."""
