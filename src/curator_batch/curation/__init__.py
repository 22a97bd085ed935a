"""The optional curator model: it reads an evidence pack, and its answer is verified against the logs."""
