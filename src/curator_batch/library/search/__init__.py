"""Checks a new lesson against the library before it is proposed."""
