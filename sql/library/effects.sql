-- One row per item that the last sweep measured, as JSON: the tables of an earlier release have fewer columns.
select to_json(effects)::varchar from effects;
