-- Moves the failures that each proposal of format 1 watches to `evidence_failures`.
insert into evidence_failures
with watches as (
    select watch.*
    from unnest($watches::json::struct(
        proposal_id varchar, tools varchar[], signatures varchar[], subjects varchar[]
    )[]) as watches (watch)
)

select proposal_id, run_key, call_index, line
from format_1_failures join watches using (proposal_id)
where list_contains([md5(signature) for signature in signatures], signature_hash)
    and (len(tools) = 0 or list_contains([md5(tool) for tool in tools], tool_hash))
    and (len(subjects) = 0 or list_contains([md5(subject) for subject in subjects], subject_hash));

delete from format_1_failures;
