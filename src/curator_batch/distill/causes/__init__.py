"""Detects failed calls and extracts their causes. Program-specific messages are data, in `catalog/`."""
