"""Expressions: Jinja's syntax over JSON values, with a type check and a bounded evaluator."""
