"""Readers for span-based tracing formats."""
