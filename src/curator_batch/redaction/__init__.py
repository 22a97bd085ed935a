"""Replaces secrets and personal data in text with placeholders."""

from curator_batch.redaction.redactor import Redactor, map_strings

__all__ = ["Redactor", "map_strings"]
