-- At most one row: the hash of the redaction patterns that were last applied to all stored text.
create table applied_redaction (patterns_key bigint not null);
