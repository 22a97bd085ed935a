"""Validates changes that people and agents submit or edit."""
