-- Records the applied patterns, and makes the sweep recompute everything that derives from the facts.
delete from applied_redaction;
insert into applied_redaction values ($patterns_key);
update progress set revision = revision + 1;
