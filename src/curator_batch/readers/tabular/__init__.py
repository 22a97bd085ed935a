"""Readers for the native run log, and for tables of runs or calls."""
