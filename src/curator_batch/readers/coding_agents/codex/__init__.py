"""The reader for Codex CLI rollouts."""
