"""The stages of a sweep, its lock and its report."""
