"""Semantic diff of the tools that agents call. It compares compiled flows, not source text."""
