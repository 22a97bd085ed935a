-- One row per approved item that is not private.
create table snapshot.effects as
select
    proposal_id, title, kind, company, department, approved_at, exported_at, promoted_from, measure, verdict,
    before_occurrences, after_occurrences, before_rate, after_rate, change_low, change_high,
    scope_before_rate, scope_after_rate, before_cost_usd, after_cost_usd, basis
from measured_effects;

comment on table snapshot.effects is 'One row per approved item: the dated runs that it applies to, before and after its first export.';
comment on column snapshot.effects.proposal_id is 'Joins to `proposals`.';
comment on column snapshot.effects.title is 'The approved title.';
comment on column snapshot.effects.kind is '`rule`, `skill` or `knowledge`.';
comment on column snapshot.effects.company is 'The item''s company.';
comment on column snapshot.effects.department is 'Its department; null for a global item, which is measured over its whole company. For a promoted item, the department in which it is measured.';
comment on column snapshot.effects.approved_at is 'When its present text was approved, in UTC.';
comment on column snapshot.effects.exported_at is 'When that text was first exported or served by the API: the boundary between before and after. Null until then.';
comment on column snapshot.effects.promoted_from is 'For a promoted item, the item whose measurement it continues.';
comment on column snapshot.effects.measure is '`error`: the rates are of the error that it should prevent. `repetition`: of runs in which a user gives the instruction. `success`: they are of runs that succeed.';
comment on column snapshot.effects.verdict is '`helped`, `no clear change`, `worse` or `too few runs`.';
comment on column snapshot.effects.before_occurrences is 'Independent occurrences behind `before_rate`, in one window''s length before the export.';
comment on column snapshot.effects.after_occurrences is 'Independent occurrences behind `after_rate`.';
comment on column snapshot.effects.before_rate is 'The rate before, from 0 to 1; null with no runs.';
comment on column snapshot.effects.after_rate is 'The rate after, from 0 to 1; null with no runs.';
comment on column snapshot.effects.change_low is 'The low end of the 99% interval for after minus before; null with too few runs.';
comment on column snapshot.effects.change_high is 'Its high end, raised where the rate before may have been bad luck.';
comment on column snapshot.effects.scope_before_rate is 'The trend to compare with: of all runs in its reach before, the share with any failure, or the success rate.';
comment on column snapshot.effects.scope_after_rate is 'The same share after.';
comment on column snapshot.effects.before_cost_usd is 'The mean cost of a run that it applies to, before; null if unknown.';
comment on column snapshot.effects.after_cost_usd is 'The same after.';
comment on column snapshot.effects.basis is 'Always `observational`: whatever else changed at the same time counts too.';
