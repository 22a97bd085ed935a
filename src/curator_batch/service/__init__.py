"""Unattended operation: scheduling, the budget and backups."""
