"""Parses shell scripts and SQL, and normalises and classifies commands."""
