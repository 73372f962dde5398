"""Importer of Manifest flows, in the format of Manifest's API."""
