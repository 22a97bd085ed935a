-- One row per proposal, private ones excepted.
create or replace table proposals as
select row.*
from unnest(from_json($rows, '[{
    "proposal_id": "varchar",
    "kind": "varchar",
    "origin": "varchar",
    "detector": "varchar",
    "status": "varchar",
    "scope": "varchar",
    "company": "varchar",
    "department": "varchar",
    "project": "varchar",
    "agent": "varchar",
    "title": "varchar",
    "body": "varchar",
    "name": "varchar",
    "description": "varchar",
    "support": "bigint",
    "counterexample_count": "bigint",
    "last_confirmed_at": "timestamp",
    "confidence": "double",
    "rank": "bigint",
    "target_skill": "varchar",
    "source_type": "varchar",
    "findings": ["varchar"],
    "warnings": ["varchar"],
    "first_seen_at": "timestamp",
    "last_seen_at": "timestamp",
    "created_at": "timestamp",
    "decided_at": "timestamp",
    "approved_at": "timestamp",
    "merged_into": "varchar",
    "flag": "varchar",
    "est_tokens": "bigint",
    "est_draft_usd": "double",
    "est_weekly_cost_usd": "double",
    "est_weekly_waste_usd": "double",
    "budget_basis": "varchar"
}]')) as rows (row);

comment on table proposals is 'One row per proposal, private ones excepted.';
comment on column proposals.proposal_id is 'The proposal''s permanent id.';
comment on column proposals.kind is '`rule`, `skill` or `knowledge`.';
comment on column proposals.origin is '`mined` (under the rule of three), `memory`, `feedback`, `submission`, `upkeep`, `digest`, `recipe` or `prompt_edit`.';
comment on column proposals.detector is 'What found it.';
comment on column proposals.status is '`pending`, `snoozed`, `approved`, `rejected`, `merged`, `withdrawn` or `retired`.';
comment on column proposals.scope is '`department`, or `global` for the whole company.';
comment on column proposals.company is 'The company, if known.';
comment on column proposals.department is 'Null for a global proposal.';
comment on column proposals.project is 'The one project that it is limited to.';
comment on column proposals.agent is 'The one agent that it is limited to.';
comment on column proposals.title is 'The card''s title.';
comment on column proposals.body is 'What the agent would read.';
comment on column proposals.name is 'A skill''s name.';
comment on column proposals.description is 'When to use a skill.';
comment on column proposals.support is 'Independent occurrences, as counted when a sweep last found it.';
comment on column proposals.counterexample_count is 'Independent occurrences that speak against it. Null if it was not backtested.';
comment on column proposals.last_confirmed_at is 'The newest run in which its advice worked, in UTC.';
comment on column proposals.confidence is 'Lower confidence bound of the share of occurrences that agree with it.';
comment on column proposals.rank is 'Among the department''s pending proposals, where 1 is best.';
comment on column proposals.target_skill is 'The existing skill that it changes.';
comment on column proposals.source_type is 'For feedback: `review`, `incident`, `flag`, `job` or `approval`.';
comment on column proposals.findings is 'Why it was proposed.';
comment on column proposals.warnings is 'What a reviewer should beware of.';
comment on column proposals.first_seen_at is 'Its first supporting run, in UTC.';
comment on column proposals.last_seen_at is 'Its last supporting run, in UTC.';
comment on column proposals.created_at is 'When it was first proposed, in UTC.';
comment on column proposals.decided_at is 'When a person last decided on it, in UTC.';
comment on column proposals.approved_at is 'When it was approved, in UTC.';
comment on column proposals.merged_into is 'The proposal that it was merged into.';
comment on column proposals.flag is 'Why an approved item needs another look.';
comment on column proposals.est_tokens is 'Its size.';
comment on column proposals.est_draft_usd is 'What it would cost to have a model write this card once.';
comment on column proposals.est_weekly_cost_usd is 'What the agents that it reaches would pay a week to read it.';
comment on column proposals.est_weekly_waste_usd is 'What the pattern costs today, and so the most that it can save. Null if unknown.';
comment on column proposals.budget_basis is 'The runs, days, models and assumptions behind the estimates.';
