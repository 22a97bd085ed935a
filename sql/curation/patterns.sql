-- One row per curated lesson of the last propose stage.
select pattern_id, proposal_id, held_back_reason from swept_patterns where detector = 'curator';
