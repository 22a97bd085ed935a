-- No rows: marks the third of all occurrences that takes no part in selecting a claim from contrasts.
create or replace temp macro is_held_out(occurrence_key) as occurrence_key % 3 = 0;
