-- One row per scope whose cached candidates were mined from today's runs. A version key identifies a run's facts.
create or replace temp table scope_hashes as
select scope_key, hash(bit_xor(hash(current_runs)), $inputs_key::bigint) as input_hash from current_runs group by scope_key;

select scope_key, entry from candidate_cache semi join scope_hashes using (scope_key, input_hash);
