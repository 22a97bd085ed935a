"""Loads skills, instruction files, export manifests and approved proposals."""
