"""Importers of other systems' files. Each fills an `ImportDraft`; `apply` lints and writes it."""
