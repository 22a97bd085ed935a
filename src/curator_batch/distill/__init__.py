"""Converts each run to facts. No state is shared between runs, so any worker can process any run."""
