"""Detectors that find candidate rules, skills and knowledge in the stored runs."""
