"""Parses each supported log format into `Run` objects."""
