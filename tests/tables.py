"""The analyst tables of a home, in a form that two homes can be compared by."""

from curator_batch.publish.query import run_query

# What differs between two homes by design: the clock, and the key behind pseudonyms.
UNREPEATABLE = {"created_at", "decided_at", "approved_at", "read_at", "measured_at", "user_key"}
LOGS_OF_ACTIVITY = {"sweeps", "decisions"}


def all_tables(curator, without=()):
    tables = {}
    for (name,) in run_query(curator.settings, "show tables")[1]:
        if name not in {*LOGS_OF_ACTIVITY, *without}:
            columns, rows = run_query(curator.settings, f"from {name}")
            kept = [at for at, column in enumerate(columns) if column not in {*UNREPEATABLE, *without}]
            tables[name] = sorted(repr([row[at] for at in kept]) for row in rows)
    return tables
