-- One row per proposal whose supporting runs are known.
select distinct proposal_id from evidence_history;
