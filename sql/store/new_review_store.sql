-- What the migrations add to an SQLite review store besides its tables. Blank lines separate the statements.
create table alembic_version (version_num varchar(32) not null, constraint alembic_version_pkc primary key (version_num));

insert into alembic_version values (:format);

create trigger decisions_stay before delete on decisions
begin select raise(abort, 'the audit trail is append-only'); end;

create trigger decisions_stay_as_they_are before update on decisions
begin select raise(abort, 'the audit trail is append-only'); end;
