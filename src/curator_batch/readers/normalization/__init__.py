"""Converts logged values and messages to the fields and events of a `Run`, for all formats."""
