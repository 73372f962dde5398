"""Importer of FlowyPrompt flows and templates. Its steps render prompt templates and call no model."""
