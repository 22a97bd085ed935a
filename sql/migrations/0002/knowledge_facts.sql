-- Format 1 did not record which call showed a name, so `call_index` is null in its rows.
alter table schema_facts add column call_index integer;

-- The detector tests each stored sentence itself.
alter table correction_facts drop column is_firm;

-- Tool shapes fed only the "First look" cards.
drop table tool_shape_facts;
