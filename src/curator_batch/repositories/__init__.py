"""Identifies the repository of a directory, for both logged runs and export targets."""
