"""Loads existing skills and rules, exports approved proposals, and measures their effects."""
