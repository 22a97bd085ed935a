-- One row per approved item that is not private, as it was last measured.
create or replace table measured_effects as
select effect.*
from unnest($effects::json::struct(
    proposal_id varchar, title varchar, kind varchar, company varchar, department varchar, approved_at timestamp,
    exported_at timestamp, promoted_from varchar,
    measure varchar, verdict varchar, before_occurrences integer, after_occurrences integer,
    before_rate double, after_rate double, change_low double, change_high double,
    scope_before_rate double, scope_after_rate double, before_cost_usd double, after_cost_usd double, basis varchar
)[]) as effects (effect);
