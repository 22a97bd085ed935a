-- One row per key of a run, user or file state that must not be stored again.
select key from forgotten where key is not null;
