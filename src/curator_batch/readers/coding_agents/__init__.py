"""Readers for the session logs of coding agents."""
