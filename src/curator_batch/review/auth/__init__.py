"""Roles, scopes, tokens and browser sessions."""
