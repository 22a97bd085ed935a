"""Loads new and changed log files into the warehouse."""
