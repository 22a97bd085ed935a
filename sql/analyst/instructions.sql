-- One row per command, path or lesson in the library that the last sweep audited.
create table snapshot.instructions as
select distinct
    company, department, project, file, line, kind, text, status, success_count, failure_count, alternative, proposal_id
from audited_instructions
order by all;

comment on table snapshot.instructions is 'One row per command or path that an instruction file names, and per written lesson that users still repeat.';
comment on column snapshot.instructions.company is 'The company whose runs it was checked against.';
comment on column snapshot.instructions.department is 'Their department.';
comment on column snapshot.instructions.project is 'Their project.';
comment on column snapshot.instructions.file is 'The path within its repository or library; for a lesson, what states it.';
comment on column snapshot.instructions.line is 'The line number; null for a lesson.';
comment on column snapshot.instructions.kind is '`command`, `path` or `lesson`.';
comment on column snapshot.instructions.text is 'The command or path as written, or the lesson''s title.';
comment on column snapshot.instructions.status is '`followed`, `failing`, `not followed` or `no evidence`.';
comment on column snapshot.instructions.success_count is 'Independent occurrences in which it worked.';
comment on column snapshot.instructions.failure_count is 'Those in which it failed; for a lesson, in which users repeated it.';
comment on column snapshot.instructions.alternative is 'The form that works, or that runs use instead.';
comment on column snapshot.instructions.proposal_id is 'The proposal that corrects the line, if there is one.';
