"""Redacted excerpts of the logs, read on demand and never stored."""
