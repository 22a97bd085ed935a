"""Writes approved proposals to the files that agents load."""
