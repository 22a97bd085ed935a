"""Readers for lists of chat messages."""
