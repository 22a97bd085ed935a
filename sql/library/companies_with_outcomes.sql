-- One row per company in which some run has a known outcome.
select distinct company from current_runs where outcome != 'unknown';
