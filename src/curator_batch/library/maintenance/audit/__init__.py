"""Checks the commands and paths in hand-written instruction files against the logs."""
