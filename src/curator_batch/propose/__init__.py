"""Thresholds, cost estimates and withdrawal, which apply to the candidates of every detector."""
