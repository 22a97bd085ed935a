"""Measures and audits the library, and proposes changes to it."""
