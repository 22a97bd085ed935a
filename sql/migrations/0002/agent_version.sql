-- The version of the agent that made each run.
alter table run_facts add column agent_version varchar;
