-- One row per audited command, path or lesson; then one per project and instruction file.
create or replace table audited_instructions as
select instruction.*
from unnest(json_transform($instructions, '[{
    "company": "varchar", "department": "varchar", "project": "varchar", "file": "varchar", "line": "integer",
    "kind": "varchar", "text": "varchar", "status": "varchar", "success_count": "integer", "failure_count": "integer",
    "alternative": "varchar", "proposal_id": "varchar"
}]')) as instructions (instruction);

create or replace table audited_files as
select entry.*
from unnest($files::json::struct(
    company varchar, department varchar, project varchar, file varchar, est_tokens integer, est_weekly_cost_usd double
)[]) as files (entry);
