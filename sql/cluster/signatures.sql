-- One row per scope, tool and value of `is_named`, with the distinct signatures of its failures, sorted.
-- A signature is named when it is a known message's or a grouping rule's name: no template is learned from those.
with signatures as (
    select
        current_runs.scope_key,
        failure_facts.tool,
        failure_facts.signature,
        bool_or(failure_facts.reason in ('known message', 'grouping rule', 'logged error type')) as is_named
    from failure_facts
    join current_runs using (version_key)
    group by all
)

select scope_key, tool, is_named, list(signature order by signature) as signatures
from signatures
group by all
order by scope_key, tool, is_named;
