"""Model back ends: an HTTP API, a subprocess, or request and answer files."""
