-- At most one row: the hash of the redaction patterns that were last applied to all stored text.
select patterns_key from applied_redaction;
