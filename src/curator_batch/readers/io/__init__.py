"""Lists, opens and decodes log files, and splits them into records."""
